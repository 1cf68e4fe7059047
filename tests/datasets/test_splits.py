import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.datasets import split


def grouped(sizes, **attrs):
    return xr.Dataset(coords={"group": ("sample", np.repeat(np.arange(len(sizes)), sizes))}, attrs=attrs)


def parts(one):
    return one.train, one.validation, one.test


def cuts_a_group(dataset, one):
    return sum(len(set(dataset.group.values[part])) for part in parts(one)) > len(set(dataset.group.values))


def test_one_split_is_the_papers_random_4_to_1_to_1():
    dataset = grouped([10] * 120)
    (first,), (other,) = split(dataset), split(dataset, seed=1)
    assert [len(part) for part in parts(first)] == [800, 200, 200]
    assert cuts_a_group(dataset, first) and not np.array_equal(first.test, other.test)


def test_folds_test_every_sample_once_and_keep_groups_whole():
    dataset = grouped(np.random.default_rng(0).integers(1, 12, 40))
    folds, everything = split(dataset, 6), list(range(dataset.sizes["sample"]))
    assert sorted(np.concatenate([fold.test for fold in folds])) == everything
    assert np.ptp([len(fold.test) for fold in folds]) <= 2
    for fold in folds:
        assert sorted(np.concatenate(parts(fold))) == everything and not cuts_a_group(dataset, fold)


def test_a_users_groups_stay_whole_in_a_single_split():
    dataset = grouped([3, 20, 2, 4], keep_groups=1)
    (only,) = split(dataset)
    assert not cuts_a_group(dataset, only) and [len(part) for part in parts(only)] == [24, 3, 2]


@pytest.mark.parametrize(("folds", "message"), [(6, "4 groups"), (2, "at least 3"), (0, "at least 3")])
def test_an_impossible_split_is_refused(folds, message):
    with pytest.raises(pl.InputError, match=message):
        split(grouped([5] * 4), folds)

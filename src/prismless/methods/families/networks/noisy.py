"""Networks that are told each reading's noise, and are trained across noise levels."""

import numpy as np
import torch
from torch import Tensor

from prismless.methods.families.networks.network import Network, row_rms

# Far below the noise of training, so that a factor on "no noise" changes nothing and is not tuned by chance.
LEAST_NOISE = 2e-5
_SNR_RANGE_DB = (15.0, 75.0)
_NOISE_FREE_SHARE = 0.12
_NOISE_MISSTATED = 0.2  # standard deviation of the logarithm of the true noise over the stated one
_LOSS_GROUPS = 4


class NoisyNetwork(Network):
    """Called with readings along the library's principal directions, and their noise (sample, 1)."""

    def readings_of(self, examples: Tensor, rng: np.random.Generator) -> Tensor:
        return examples @ self.arrays["matrix"].T

    def recover(self, examples: Tensor, rng: np.random.Generator) -> Tensor:
        """The noise falls from the first example to the last."""
        count = len(examples)
        place = (np.arange(count) + rng.random(count)) / count / (1 - _NOISE_FREE_SHARE)
        stated = 10 ** (-np.interp(place, (0, 1), _SNR_RANGE_DB, right=np.inf)[:, None] / 20)
        readings = self.readings_of(examples, rng)
        draw = stated * rng.lognormal(0, _NOISE_MISSTATED, (count, 1)) * rng.standard_normal(readings.shape)
        size = row_rms(readings)
        return self(readings + size * self.tensor(draw), size * self.tensor(stated))

    def loss(self, errors: Tensor) -> Tensor:
        """The logarithm makes a relative gain count the same at every noise level."""
        groups = row_rms(errors).tensor_split(min(_LOSS_GROUPS, len(errors)))
        return torch.stack([group.mean() for group in groups]).log().mean()

    def score(self, errors: Tensor) -> Tensor:
        return self.loss(errors).exp()

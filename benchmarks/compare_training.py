"""Training ResCNN to the validation error of a plain torch loop with the paper's schedule.

The library has the paper's 8000 `gaussian` spectra, on which the plain loop takes a quarter of an hour.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from harness import Row, timed
from torch import nn

from prismless import datasets, instruments
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.benchmark.config_files import config_file, load_config
from prismless.methods.families.networks.cnn import Convolutional
from prismless.model.fitting import fit

SPECTRA, PAPER_BATCH, PAPER_EPOCHS = 8000, 16, 250
SETTINGS = load_config(config_file("paper")).settings["rescnn"]
OUR_EPOCHS = (4, 6, 9, 14, 20, 30, 45, 70, 100, 150, 250)


def plain_layers(bands: int) -> nn.Module:
    """Our layer sizes, as torch builds and initialises them."""
    sizes, layers = Convolutional(**SETTINGS), list[nn.Module]()
    for before, after in pairwise((1, *sizes.kernels)):
        convolution = nn.Conv1d(before, after, 2 * sizes.reach + 1, padding="same")
        layers += [convolution, nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True)]
    layers += [nn.Flatten(), nn.LazyLinear(sizes.units[0]), nn.ReLU()]
    for before, after in pairwise(sizes.units):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(nn.Unflatten(1, (1, bands)), *layers, nn.Linear(sizes.units[-1], bands))


def plain_loop(response: Floats, train: Floats, validation: Floats) -> tuple[float, float]:
    """The least validation RMSE, and the seconds of training up to the epoch that reached it."""
    torch.manual_seed(0)
    projector = torch.tensor(np.linalg.pinv(response) @ response, dtype=torch.float32)
    truth, held = (torch.tensor(each, dtype=torch.float32) for each in (train, validation))
    rough, held_rough = truth @ projector, held @ projector
    layers = plain_layers(response.shape[1])
    layers(rough[:1])
    optimizer = torch.optim.Adam(layers.parameters())
    results, seconds = [], 0.0
    for _ in range(PAPER_EPOCHS):
        start = time.process_time()
        for batch in torch.randperm(len(truth)).split(PAPER_BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(rough[batch] + layers(rough[batch]), truth[batch]).backward()
            optimizer.step()
        seconds += time.process_time() - start
        with torch.no_grad():
            results.append((float(rms((held_rough + layers(held_rough) - held).numpy()).mean()), seconds))
    return min(results)


def rows() -> Iterator[Row]:
    instrument = instruments.thin_film()
    spectra = datasets.load("gaussian", instrument.axis, SPECTRA + SPECTRA // 4, seed=1)["spectrum"].values
    train, validation = spectra[:SPECTRA], spectra[SPECTRA:]
    goal, theirs = plain_loop(instrument.response, train, validation)
    readings = instrument.measure(validation)
    for epochs in OUR_EPOCHS:
        fitting = partial(fit, "rescnn", instrument, train, snr_db=np.inf, validation=validation)
        model, ours = timed(partial(fitting, epochs=epochs, **SETTINGS))
        found = model.reconstruct(readings)["spectrum"].values
        if (error := rms(found - validation).mean()) <= goal:
            break
    quality = f"validation RMSE {error:.4f} after {epochs} epochs; peer {goal:.4f} at its best epoch"
    peer = f"plain torch: Adam, batch {PAPER_BATCH}, {PAPER_EPOCHS} epochs"
    yield Row(f"training ResCNN on {SPECTRA} spectra", peer, ours, theirs, quality, 5)

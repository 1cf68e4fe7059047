"""
Ranking your own network
========================

``pl.Benchmark`` hands out a benchmark's tasks as arrays, and ranks your answers among the scores that ship
with prismless. You keep your own training loop.
"""

# %%
# We take a task of the ``paper`` benchmark, whose spectra are generated. For the real devices, write
# ``pl.Benchmark("measured")``, which downloads their data.

import matplotlib.pyplot as plt
import numpy as np
import torch

import prismless as pl

torch.set_num_threads(1)  # so small a network gains nothing from more threads
suite = pl.Benchmark("paper", tasks=["gaussian"])

# %%
# The pseudo-inverse of the matrix gives a first guess, and the network learns to correct it. The training is
# kept short here. Its data come from a fold, which is one split of the task into spectra to learn from and
# readings to reconstruct.


def train(fold):
    torch.manual_seed(fold.seed)
    matrix = torch.tensor(fold.instrument.response).float()
    spectra, inverse = torch.tensor(fold.spectra).float(), torch.linalg.pinv(matrix)
    bands = spectra.shape[1]
    layers = torch.nn.Sequential(torch.nn.Linear(bands, 256), torch.nn.GELU(), torch.nn.Linear(256, bands))

    def network(readings):
        guess = readings @ inverse.T
        return guess + layers(guess)

    optimiser = torch.optim.Adam(layers.parameters(), 2e-3)
    for _ in range(1500):
        batch = spectra[torch.randint(len(spectra), (64,))]
        loss = (network(batch @ matrix.T) - batch).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return network


# %%
# We train on each fold, and reconstruct its test readings. A fold does not reveal the true test spectra, so
# ``score`` computes the errors.

answers = {}
for fold in suite.folds():
    network = train(fold)
    answers[fold.key] = network(torch.tensor(fold.test_readings).float()).detach().numpy()

board = suite.score(answers, name="my_network")
print(board[["place", "method", "error"]].to_string(index=False))

# %%

figure, panel = plt.subplots(figsize=(7, 4.5), layout="constrained")
panel.barh(board["method"], board["error"], color=np.where(board["method"] == "my_network", "C3", "0.7"))
panel.set(xscale="log", xlabel="root mean square error")
panel.invert_yaxis()
plt.show()

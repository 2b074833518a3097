"""Small data sets with the troubles that real ones have, and the way through a file to the sets."""

import json

import numpy as np

from widthlab.data.checks import checked
from widthlab.data.layout import split
from widthlab.data.own_file import OwnFile

X = np.linspace(0, 1, 32)
SETS = ("training", "validation", "test")


def sines(count, terms=16, seed=0, grid=X):
    k = np.arange(1, terms + 1)
    weights = np.random.default_rng(seed).standard_normal((count, terms)) / k
    return weights @ np.sin(np.pi * k[:, None] * grid)


def response(u):
    return np.cumsum(u, 1) / u.shape[1] + 0.2 * u**2


def noise(like, seed=0):
    return np.random.default_rng(seed + 100).standard_normal(np.shape(like))


def trajectories(count=10, steps=50, rate=0.03, seed=0):
    """(trajectory, time, x)"""
    states = [sines(count, seed=seed)]
    for _ in range(steps):
        states.append(states[-1] + rate * (np.roll(states[-1], 1, 1) - states[-1]))
    return np.stack(states, 1)


def one_step_pairs(states):
    return states[:, :-1].reshape(-1, len(X)), states[:, 1:].reshape(-1, len(X))


def shuffled(*arrays):
    order = np.random.default_rng(0).permutation(len(arrays[0]))
    return [array[order] for array in arrays]


def with_obstacles(*arrays, width=0.06, seed=0):
    centres = np.random.default_rng(seed).uniform(0.2, 0.8, (len(arrays[0]), 1))
    return [np.where(np.abs(X - centres) < width, np.nan, array) for array in arrays]


def prepared(folder, u, s=None, test=None, **keys):
    """The checked data set of these arrays, saved as a user would. `test` is a separate pair."""
    np.savez(folder / "data.npz", input=u, output=response(u) if s is None else s)
    if test is not None:
        np.savez(folder / "test.npz", input=test[0], output=test[1])
        keys["test_file"] = folder / "test.npz"
    axes = ["sample", "x", "channel"]
    keys = {"input_axes": axes[: u.ndim], "output_axes": axes[: np.ndim(s) or 2]} | keys
    return checked(OwnFile(file=folder / "data.npz", **keys).build())


def findings(data):
    return json.loads(data.attrs["checks"])


def rows(data, stored, name, of="u"):
    """Where in the stored array each function of a set stands."""
    place = {row.astype(np.float32).tobytes(): number for number, row in enumerate(stored)}
    return np.array(
        [place[row.astype(np.float32).tobytes()] for row in split(data, name)[of].values], int
    )

"""A data set cut down and encoded so that every input has the norm that the theorems assume."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float
from torch import Tensor

from widthlab.data.layout import memberships
from widthlab.errors import WidthlabError
from widthlab.studies.theory.settings import TRUNK_INPUTS, Subsample

_GOLDEN = (sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Samples:
    """Each row of `functions` and `locations` has a squared norm equal to its length."""

    functions: Float[Tensor, "function sensor"]
    locations: Float[Tensor, "point feature"]
    targets: Float[Tensor, "function point"]

    def joined(self) -> Float[Tensor, "function*point sensor+feature"]:
        """The FNO's fixed encoder: each function beside each location."""
        pairs = torch.cartesian_prod(*map(torch.arange, self.targets.shape))
        return torch.cat([self.functions[pairs[:, 0]], self.locations[pairs[:, 1]]], dim=1)


def encode(data: xr.Dataset, subsample: Subsample) -> Samples:
    """The first training functions at a lattice of sensors and points, with targets of unit RMS."""
    training = np.flatnonzero(memberships(data)["training"])
    chosen = data[["u", "s"]].isel(sample=training[: subsample.functions])
    inputs, _ = _lattice(chosen.u, subsample.sensors)
    targets, locations = _lattice(chosen.s, subsample.points)
    if not (np.isfinite(targets).all() and targets.any() and inputs.any()):
        raise WidthlabError(
            "The theory study needs outputs observed on the whole grid, and inputs and outputs "
            "that are not all zero at the subsampled points."
        )
    parts = _on_sphere(inputs), _harmonics(locations), targets / np.sqrt(np.mean(targets**2))
    return Samples(*map(torch.from_numpy, parts))


def _lattice(
    field: xr.DataArray, count: int
) -> tuple[Float[np.ndarray, "function point"], Float[np.ndarray, "point axis"]]:
    """Values and positions in (0, 1] of a lattice: even on one axis, golden on a second."""
    grid, order = np.array(field.shape[1:]), np.arange(1, count + 1)
    lattice = np.stack([order / count, order * _GOLDEN % 1], axis=1)[:, : len(grid)]
    indices = np.ceil(lattice * grid - 1e-9).astype(int) - 1
    return field.to_numpy()[:, *indices.T].astype(float), (indices + 1) / grid


def _on_sphere(
    inputs: Float[np.ndarray, "function sensor"],
) -> Float[np.ndarray, "function sensor+1"]:
    """One more coordinate fixes the norm, where dividing by it would lose each amplitude."""
    inside = inputs / (1.1 * np.linalg.norm(inputs, axis=1).max())
    lifted = np.column_stack([inside, np.sqrt(1 - (inside**2).sum(axis=1))])
    return sqrt(lifted.shape[1]) * lifted


def _harmonics(locations: Float[np.ndarray, "point axis"]) -> Float[np.ndarray, "point feature"]:
    """Two harmonics of a single axis, or the first of each of two."""
    harmonics = np.arange(1, TRUNK_INPUTS // 2 // locations.shape[1] + 1)
    angles = np.pi * np.kron(locations, harmonics)
    waves = sqrt(2) * np.hstack([np.cos(angles), np.sin(angles)])
    return np.column_stack([np.ones(len(locations)), waves])

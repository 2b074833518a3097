"""Bring an FNO's input onto the output's grid, so that every input point counts.

A coarser input is interpolated. Of a finer one, each output point gets the values in its cell as
further channels.
"""

from math import ceil, sqrt

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.data.domain import Axis, laid_over


class Resampling(nn.Module):
    """Along the axis `dim` of (function, channel, *grid)."""

    def __init__(self, dim: int, source: Axis, target: Axis, folds: bool) -> None:
        super().__init__()
        positions = torch.tensor(_positions(source, target, folds))
        self.dim, self.taps = dim, positions.shape[1]
        self.below = nn.Buffer(positions.floor().long().flatten(), persistent=False)
        self.above = nn.Buffer(positions.ceil().long().flatten(), persistent=False)
        self.share = nn.Buffer(positions.frac().float().flatten(), persistent=False)

    def forward(self, u: Float[Tensor, "function channel ..."]) -> Tensor:
        below, above = (u.index_select(self.dim, at) for at in (self.below, self.above))
        values = below.lerp(above, self.share.view(-1, *[1] * (u.ndim - self.dim - 1)))
        # Neighbouring values are alike, so unscaled they would act as one at a higher rate.
        values = values / sqrt(self.taps)
        return values.unflatten(self.dim, (-1, self.taps)).movedim(self.dim + 1, 2).flatten(1, 2)


def _positions(source: Axis, target: Axis, folds: bool) -> Float[np.ndarray, "point tap"]:
    """Where each output point reads the input, as fractional indices."""
    count, indices = len(target), np.arange(len(source))
    if len(source) == 1:
        return np.zeros((count, 1))
    factor, shift = laid_over(source, target)
    at_points = np.interp(target, factor * source + shift, indices)
    all_read = np.isin(indices, [np.floor(at_points), np.ceil(at_points)]).all()
    if not folds or (len(source) <= count and all_read):
        return at_points[:, None]
    # The cells share the input out among them, from end to end.
    edges = np.interp(np.linspace(0, count - 1, count + 1), np.arange(count), target)
    edges = np.interp(edges, np.interp(source, source[[0, -1]], target[[0, -1]]), indices)
    edges = edges * len(source) / (len(source) - 1) - 0.5
    taps = ceil(np.diff(edges).max() - 1e-3)
    positions = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(taps) + 0.5) / taps
    return positions.clip(0, len(source) - 1)

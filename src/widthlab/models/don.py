"""The DeepONet of Lu et al. (2021): G(u)(y) = Σ_k branch_k(u) · trunk_k(y) + bias."""

from __future__ import annotations  # or each call would evaluate its pullback's shapes

from collections.abc import Callable
from math import prod

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import pad

from widthlab.config.run import Run
from widthlab.config.training import DEPTHS
from widthlab.data.domain import Domain
from widthlab.kernels.products import product
from widthlab.models.activations import ACTIVATIONS
from widthlab.models.base import Operator, Points, Pullback, Rows, take
from widthlab.models.dense import Dense, chain, gradient
from widthlab.models.parametrisation import basis_multiplier

Columns = Float[Tensor, "feature column"]
Picks = Int[Tensor, " pair"] | None
_WORTH_SORTING = 32  # the width from which a repeated column costs more than finding it


class Tower(nn.Module):
    """The branch or the trunk: hidden layers of one width, and a linear last layer."""

    def __init__(self, inputs: int, run: Run) -> None:
        super().__init__()
        settings, width = run.training, run.width
        kind = settings.parametrisation
        self.hidden = nn.ModuleList([Dense(inputs, width, kind, "input")])
        for _ in range((settings.depth or DEPTHS["don"]) - 1):
            self.hidden.append(Dense(width, width, kind, "hidden"))
        fixed_basis = kind == "mup" and settings.basis is not None
        self.last = Dense(
            width, settings.basis or width, kind, "output" if fixed_basis else "basis"
        )
        self.activation = ACTIVATIONS[settings.activation]

    def features(self, x: Columns) -> tuple[Columns, Pullback]:
        """All but the last layer."""
        pullbacks = []
        for layer in self.hidden:
            x, through_layer = layer.forward(x)
            x, through_activation = self.activation(x)
            pullbacks += [through_layer, through_activation]
        return x, chain(pullbacks)


class DeepONet(Operator):
    draws_pairs = True
    locations: Float[Tensor, "location coordinate"]

    def __init__(self, run: Run, domain: Domain) -> None:
        super().__init__()
        channels = domain.output_channels
        self.width, self.frequencies = run.width, run.training.frequencies
        coordinates = domain.bounds.shape[1] * (1 + self.frequencies)
        self.branch = Tower(prod(domain.input_shape), run)
        self.trunk = Tower(coordinates + (channels if channels > 1 else 0), run)
        self.bias = nn.Parameter(torch.zeros(1))
        self.scale = basis_multiplier(run.training.parametrisation, run.training.basis or run.width)

    def aim(self, domain: Domain) -> None:
        locations, channels = domain.unit_locations(), domain.output_channels
        waves = (np.cos(np.pi * k * locations) / k for k in range(1, self.frequencies + 1))
        locations = np.hstack([locations, *waves])
        if channels > 1:  # the trunk is told the channel as further, one-hot coordinates
            one_hot = np.repeat(np.eye(channels), len(locations), axis=0)
            locations = np.hstack([np.tile(locations, (channels, 1)), one_hot])
        self.register_buffer("locations", torch.tensor(locations).to(self.bias), persistent=False)
        self.fields = domain.fields

    def encode(self, inputs: Float[Tensor, "function channel *grid"]) -> Tensor:
        return inputs.flatten(1)

    def rows_at_once(self, points: int | None, memory: int, on_cpu: bool) -> int:
        layers = len(self.branch.hidden) + 4
        if points is None:
            return memory // (4 * (layers * self.width + 3 * len(self.locations)))
        return memory // (4 * 2 * layers * self.width * points)

    def predict(self, encoded: Tensor, functions: Rows, points: Points) -> tuple[Tensor, Pullback]:
        places: Rows = slice(None)
        picks: list[Picks] = [None, None]
        if points is not None:
            places, picks[1] = self._distinct(points.reshape(-1), len(self.locations))
            if points.shape[1] > 1:
                rows = torch.arange(len(points), device=points.device)
                picks[0] = rows[:, None].expand_as(points).reshape(-1)
            elif not isinstance(functions, slice):
                functions, picks[0] = self._distinct(functions, len(encoded))
        inputs = take(encoded, functions).t(), take(self.locations, places).t()
        (branch, trunk), through_towers = self._towers(*inputs)
        if points is None:
            grid = product(branch.t(), trunk)

            def through_grid(g: Float[Tensor, "row field point"]) -> None:
                g = g.reshape(grid.shape)
                through_towers(product(trunk, g.t()), product(branch, g))

            return grid.view(-1, *self.fields), through_grid

        left, right = _pick(branch, picks[0]), _pick(trunk, picks[1])

        def through_pairs(g: Float[Tensor, "row point"]) -> None:
            g = g.reshape(1, -1)
            through_towers(_spread(right * g, picks[0], branch), _spread(left * g, picks[1], trunk))

        return (left * right).sum(0).view(points.shape), through_pairs

    def _towers(self, *inputs: Columns) -> tuple[list[Columns], Callable[..., None]]:
        """Return columns for the functions and the locations, whose inner products are G.

        Both last layers are linear, so both act on whichever side has fewer columns.
        """
        towers = self.branch, self.trunk
        few, many = (0, 1) if inputs[0].shape[1] < inputs[1].shape[1] else (1, 0)
        features, through_few = towers[few].features(inputs[few])
        basis, through_last = towers[few].last.forward(features)
        matrix, through_matrix = towers[many].last.matrix()
        folded = product(matrix.t(), basis, self.scale)
        folded[-1].add_(self.bias)
        features, through_many = towers[many].features(inputs[many])
        sides = {few: folded, many: pad(features, (0, 0, 0, 1), value=1)}

        def pullback(*g: Columns) -> None:
            through_many(g[many][:-1])
            gradient(self.bias).add_(g[few][-1].sum())
            through_matrix(product(basis, g[few].t(), self.scale))
            through_few(through_last(product(matrix, g[few], self.scale)))

        return [sides[0], sides[1]], pullback

    def _distinct(self, wanted: Int[Tensor, " pair"], total: int) -> tuple[Rows, Picks]:
        """Choose the columns to compute, and say where each wanted one is among them."""
        if total <= len(wanted):
            return slice(None), wanted
        if not wanted.is_cpu or self.width < _WORTH_SORTING:
            return wanted, None  # and a CUDA graph needs shapes that never change
        distinct, picks = torch.unique(wanted, return_inverse=True)
        # oneDNN compiles a kernel for each new shape, so the count is rounded up.
        return pad(distinct, (0, -len(distinct) % 64)), picks


def _pick(columns: Columns, picks: Picks) -> Columns:
    return columns if picks is None else columns.gather(1, picks.expand(len(columns), -1))


def _spread(g: Columns, picks: Picks, like: Columns) -> Columns:
    """The pullback of `_pick`."""
    return g if picks is None else torch.zeros_like(like).scatter_add_(1, picks.expand_as(g), g)

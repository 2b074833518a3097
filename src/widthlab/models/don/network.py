"""The DeepONet of Lu et al. (2021): G(u)(y) = Σ_k branch_k(u) · trunk_k(y) + bias."""

from math import prod
from typing import Any, cast

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.data.domain import Domain
from widthlab.kernels import scope
from widthlab.kernels.pairing import TowerInput, pairing
from widthlab.kernels.picks import Picks, distinct
from widthlab.models.dense import Dense
from widthlab.models.don import Don
from widthlab.models.network import At, Inputs, Network, take
from widthlab.models.parametrisation import basis_multiplier


class Tower(nn.Module):
    """The branch or the trunk: hidden layers of one width, and a linear last layer."""

    def __init__(self, inputs: int, settings: Don, width: int) -> None:
        super().__init__()
        scheme, self.activation = settings.parametrisation, settings.activation
        self.hidden = nn.ModuleList([Dense(inputs, width, scheme, "input")])
        self.hidden.extend(Dense(width, width, scheme, "hidden") for _ in range(settings.depth - 1))
        role = "output" if scheme == "mup" and settings.basis else "basis"
        self.last = Dense(width, settings.basis or width, scheme, role)  # type: ignore[arg-type]

    def forward(self, x: Float[Tensor, "row inputs"]) -> Float[Tensor, "row basis"]:
        for layer in self.hidden:
            x = getattr(nn.functional, self.activation)(layer(x))
        return self.last(x)

    def side(self, x: Float[Tensor, "row inputs"], picks: Picks) -> TowerInput:
        """The tower as the kernels take it."""
        layers: list[Any] = [*self.hidden, self.last]
        parameters = [parameter for layer in layers for parameter in (layer.weight, layer.bias)]
        return TowerInput(x, parameters, [layer.scale for layer in layers], picks)


class DeepONet(Network):
    capturable = True
    locations: Float[Tensor, "location coordinate"]

    def __init__(self, settings: Don, width: int, domain: Domain) -> None:
        super().__init__()
        self.width, self.frequencies = width, settings.frequencies
        self.bias = nn.Parameter(torch.zeros(1))
        self.aim(domain)
        self.branch = Tower(prod(domain.input_shape), settings, width)
        self.trunk = Tower(self.locations.shape[1], settings, width)
        self.scale = basis_multiplier(settings.parametrisation, settings.basis or width)

    def forward(self, u: Inputs, at: At | None = None) -> Tensor:
        if scope.active():
            return self._by_kernels(u.flatten(1), at)
        branch = self.branch(u.flatten(1))
        if at is None:
            products = (branch @ self.trunk(self.locations).T).view(-1, *self.output_shape)
        else:
            branch = branch if at.functions is None else branch[at.functions]
            products = (branch[:, None] * self.trunk(self.locations[at.points])).sum(-1)
        return self.scale * products + self.bias

    def aim(self, domain: Domain) -> None:
        locations, channels = domain.unit_locations(), domain.output_channels
        waves = (np.cos(np.pi * k * locations) / k for k in range(1, self.frequencies + 1))
        locations = np.hstack([locations, *waves])
        if channels > 1:  # the trunk is told the channel as further, one-hot coordinates
            one_hot = np.repeat(np.eye(channels), len(locations), axis=0)
            locations = np.hstack([np.tile(locations, (channels, 1)), one_hot])
        self.register_buffer("locations", torch.tensor(locations).to(self.bias), persistent=False)
        self.output_shape = domain.output_shape

    def bytes_per_row(self, points: int | None) -> int:
        features = (len(self.branch.hidden) + 4) * self.width
        return 4 * (features + 4 * len(self.locations) if points is None else 2 * features * points)

    def _by_kernels(self, u: Float[Tensor, "function sensor"], at: At | None) -> Tensor:
        locations, places, functions = self.locations, None, cast(Picks, None)
        if at is not None:  # the trunk runs once for each distinct location
            rows, places = distinct(at.points.reshape(-1), len(locations))
            locations, functions = take(locations, rows), at.functions
            if (count := at.points.shape[1]) > 1:
                u, functions = u if at.functions is None else u[at.functions], count
        sides = self.branch.side(u, functions), self.trunk.side(locations, places)
        values = pairing(*sides, self.branch.activation, self.scale, self.bias, at is not None)
        return values.view(-1, *self.output_shape) if at is None else values.view(at.points.shape)

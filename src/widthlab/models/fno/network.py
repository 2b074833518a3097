"""The Fourier neural operator of Li et al. (2021).

A linear lift of (u, x), Fourier layers with an activation after each, and a linear projection.
The times of a trajectory are output channels.
"""

from math import prod
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.data.domain import Domain
from widthlab.kernels import scope
from widthlab.kernels.fourier_stack import Layer, fourier_stack
from widthlab.kernels.half_layer import IN_PLACE
from widthlab.kernels.half_stack import aligned, half_stack, suits_halves
from widthlab.kernels.transforms import Modes, from_modes, kept_places, lowest_modes
from widthlab.kernels.verdicts import ChosenLayer
from widthlab.models.dense import Dense
from widthlab.models.fno import Fno
from widthlab.models.fno.resampling import Resampling
from widthlab.models.model import Parametrisation
from widthlab.models.network import At, Fused, Inputs, Network, picked
from widthlab.models.parametrisation import initial_weight

Fields = Float[Tensor, "function width *grid"]
_CACHED_VALUES = 2**20  # per field of a micro-batch on the CPU: a pass stays in the last cache


class FourierLayer(nn.Module):
    """h ↦ W h + b + F⁻¹(R · F h), with R on the lowest modes."""

    role = "spectral"

    def __init__(self, width: int, modes: Modes, scheme: Parametrisation) -> None:
        super().__init__()
        self.grid, self.shape = modes.grid, modes.shape
        self.bypass = Dense(width, width, scheme, "hidden")
        weight, self.scale = initial_weight(scheme, "spectral", (2, prod(self.shape), width, width))
        self.spectral = nn.Parameter(weight)
        self.kept = nn.Buffer(torch.tensor(kept_places(modes)), persistent=False)
        self.paired = nn.Buffer(torch.tensor(modes.paired).float(), persistent=False)

    def forward(self, h: Fields) -> Fields:
        spectra = lowest_modes(h, self.kept, self.shape).flatten(2)
        mixed = torch.einsum("koi,fik->fok", torch.complex(*self.spectral), self.scale * spectra)
        convolved = from_modes(mixed.unflatten(2, self.shape), self.kept, self.paired, self.grid)
        return _pointwise(self.bypass, h) + convolved


class FourierNeuralOperator(Network):
    capturable = True

    def __init__(self, settings: Fno, width: int, domain: Domain) -> None:
        super().__init__()
        scheme, self.activation = settings.parametrisation, settings.activation
        self.width, self.domain, axes = width, domain, domain.output_axes
        self.grid = tuple(map(len, axes))
        self.modes = Modes(settings.padded(self.grid), settings.modes)
        self.rounds_well, self.half_layer = suits_halves(self.modes), ChosenLayer()
        # Plain numbers have one axis of one point, which stands for each of the output's.
        sources = domain.input_axes * (len(axes) // len(domain.input_axes))
        resamplings = [
            Resampling(dim, source, target, settings.folds)
            for dim, (source, target) in enumerate(zip(sources, axes, strict=True), 2)
            if not np.array_equal(source, target)
        ]
        self.resample = nn.Sequential(*resamplings)
        space = domain.unit_locations()[: prod(self.grid), -len(axes) :].T.reshape(-1, *self.grid)
        self.coordinates = nn.Buffer(torch.tensor(space).float(), persistent=False)

        channels = domain.input_channels * prod(resampling.taps for resampling in resamplings)
        self.lift = Dense(channels + len(axes), width, scheme, "input")
        self.layers = nn.ModuleList(
            FourierLayer(width, self.modes, scheme) for _ in range(settings.depth)
        )
        self.projection = Dense(width, domain.fields[0], scheme, "output")

    def forward(self, u: Inputs, at: At | None = None) -> Tensor:
        u = self.resample(u.view(*u.shape, *[1] * (len(self.grid) + 2 - u.ndim)))
        x = torch.cat([u, self.coordinates.expand(u.shape[0], *self.coordinates.shape)], 1)
        if scope.active():
            return self._by_kernels(x, at)
        h = nn.functional.pad(_pointwise(self.lift, x), self.modes.margins(self.grid))
        for layer in self.layers:
            h = getattr(nn.functional, self.activation)(layer(h))
        fields = _pointwise(self.projection, h[:, :, *map(slice, self.grid)])
        return picked(fields.reshape(-1, *self.domain.output_shape), at)

    def fuse(self, u: Inputs, earlier: Fused | None) -> Fused:
        with scope.fast(u.device, "fp16"):  # a dry pass shows the layer its shapes
            torch.autograd.grad(self(u).sum(), self.lift.bias)
        return self.half_layer.choose(u.device, earlier)

    def bytes_per_row(self, points: int | None) -> int:
        depth, outputs = len(self.layers), self.domain.fields[0]
        if scope.active() != "fp16":
            return 4 * ((2 * depth + 4) * self._field() + 4 * prod(self.domain.fields))
        size, waves = prod(self.modes.grid), 2 * self.modes.shape[-1]
        fields = (1 if self.activation in IN_PLACE else 2) * depth + 2
        spectra = depth * 2 * prod(self.modes.shape) + 3 * waves * prod(self.modes.grid[:-1])
        ends = 3 * aligned(self.lift.weight.shape[1] + 1) + 2 * aligned(outputs) + 6 * outputs
        return 2 * (aligned(self.width) * (fields * size + spectra) + ends * size)

    def cached_rows(self) -> int:
        fitting = _CACHED_VALUES // max(self._field(), prod(self.domain.fields) // 2)
        # Wide layers need enough functions at once to pay for reading their spectral weights.
        return max(fitting, min(self.width, 128) // 2, 1)

    def notes(self) -> dict[str, Any]:
        return {"modes_used": [abs(axis).max() + 1 for axis in self.modes.wavenumbers]}

    def _field(self) -> int:
        return self.width * max(prod(self.modes.grid), 2 * prod(self.modes.shape))

    def _by_kernels(self, x: Inputs, at: At | None) -> Tensor:
        layers = [Layer(f.bypass.affine(), f.spectral, f.scale) for f in self.layers]  # type: ignore
        stack = self.lift.affine(), layers, self.projection.affine(), self.activation, self.modes
        if scope.active() == "fp16":
            fields = half_stack(x, *stack, self.half_layer)
            return picked(fields.reshape(-1, *self.domain.output_shape), at)
        places = None
        if at is not None and at.points.shape[1] == 1:  # the last layer is needed there alone
            places, at = at.points[:, 0] % prod(self.grid), At(at.points // prod(self.grid))
        fields = fourier_stack(x, *stack, places)
        return fields.reshape(-1, *self.domain.output_shape) if at is None else picked(fields, at)


def _pointwise(layer: Dense, fields: Float[Tensor, "function channel *grid"]) -> Tensor:
    return layer(fields.movedim(1, -1)).movedim(-1, 1)

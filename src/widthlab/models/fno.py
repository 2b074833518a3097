"""The Fourier neural operator of Li et al. (2021), on a grid of one or two dimensions.

A linear lift of (u, x), Fourier layers with an activation after each, and a linear projection.
The times of a trajectory are output channels.
"""

from math import prod
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import pad

from widthlab.config.run import Run
from widthlab.config.training import DEPTHS
from widthlab.data.domain import Axis, Domain, laid_over
from widthlab.models import fourier
from widthlab.models.activations import ACTIVATIONS
from widthlab.models.base import Operator, Points, Pullback, Rows, take
from widthlab.models.dense import Dense, chain
from widthlab.models.fourier_layer import FourierLayer

_CACHED_VALUES = 2**20  # per field of a micro-batch on the CPU: a pass stays in the last cache


class FourierOperator(Operator):
    allows_tf32 = True
    inside: Int[Tensor, " point"]

    def __init__(self, run: Run, domain: Domain) -> None:
        super().__init__()
        settings, kind = run.training, run.training.parametrisation
        self.width, self.padding = run.width, settings.padding
        self.wavenumbers = fourier.lowest_modes(self._padded(domain), settings.modes)
        self.lift = Dense(domain.input_channels + len(domain.output_axes), run.width, kind, "input")
        self.layers = nn.ModuleList(
            FourierLayer(run.width, len(self.wavenumbers), kind)
            for _ in range(settings.depth or DEPTHS["fno"])
        )
        self.projection = Dense(run.width, domain.fields[0], kind, "output")
        self.activation = ACTIVATIONS[settings.activation]

    def aim(self, domain: Domain) -> None:
        self.domain, self.grid = domain, self._padded(domain)
        self.transform = fourier.transform(self.grid, self.wavenumbers).to(self.lift.weight)
        corner = tuple(slice(len(axis)) for axis in domain.output_axes)
        inside = torch.arange(prod(self.grid)).view(self.grid)[corner].flatten()
        self.register_buffer("inside", inside.to(self.lift.weight.device), persistent=False)

    def notes(self) -> dict[str, Any]:
        return {"modes_used": np.abs(self.wavenumbers).max(axis=0) + 1}

    def encode(self, inputs: Float[Tensor, "function channel *grid"]) -> Tensor:
        """Move the inputs to the output grid, add the coordinates and a 1, and pad with zeros."""
        axes = self.domain.output_axes
        for dim, (source, target) in enumerate(zip(self.domain.input_axes, axes, strict=True), 2):
            inputs = _interpolate(inputs, dim, source, target)
        space = self.domain.unit_locations()[: len(self.inside), -len(axes) :]
        fixed = pad(torch.tensor(space.T).to(inputs), (0, 0, 0, 1), value=1)
        channels = torch.cat([inputs.flatten(2), fixed.expand(len(inputs), -1, -1)], 1)
        return self._pad(channels)

    def rows_at_once(self, points: int | None, memory: int, on_cpu: bool) -> int:
        field = self.width * max(prod(self.grid), 2 * len(self.wavenumbers))
        outputs = prod(self.domain.fields)
        fitting = memory // (4 * ((2 * len(self.layers) + 4) * field + 3 * outputs))
        # Wide layers need enough functions at once to pay for reading their spectral weights.
        cached = max(_CACHED_VALUES // max(field, outputs // 2), min(self.width, 128) // 2, 1)
        return min(fitting, cached) if on_cpu else fitting

    def predict(self, encoded: Tensor, functions: Rows, points: Points) -> tuple[Tensor, Pullback]:
        h = take(encoded, functions).transpose(0, 1).contiguous()
        whole = last = self.transform
        size = len(self.inside)
        if (
            points is not None
            and points.shape[1] == 1
            and isinstance(whole, fourier.MatrixTransform)
        ):
            # The last layer is needed at the one observed point only.
            last = fourier.PointTransform(whole, self.inside[points[:, 0] % size])
            points = points // size

        lift, through_lift = self.lift.matrix()
        pullbacks = [through_lift]
        for number, layer in enumerate(self.layers, 1):
            target = last if number == len(self.layers) else whole
            h, through_layer = layer(h, whole, target, lift if number == 1 else None)
            h, through_activation = self.activation(h)
            pullbacks += [through_layer, through_activation]
        if h.shape[2] > size:
            h = h.index_select(2, self.inside)
            pullbacks.append(self._pad)

        shape = h.shape
        output, through_projection = self.projection.forward(h.flatten(1))
        fields = output.view(-1, *shape[1:]).transpose(0, 1)
        pullbacks.append(lambda g: through_projection(g.transpose(0, 1).flatten(1)).view(shape))
        if points is None:
            return fields, chain(pullbacks)
        flat = fields.flatten(1)
        pullbacks.append(
            lambda g: torch.zeros_like(flat).scatter_add_(1, points, g).view_as(fields)
        )
        return flat.gather(1, points), chain(pullbacks)

    def _padded(self, domain: Domain) -> tuple[int, ...]:
        return tuple(len(axis) + round(self.padding * len(axis)) for axis in domain.output_axes)

    def _pad(self, fields: Float[Tensor, "a b point"]) -> Float[Tensor, "a b padded"]:
        padded = fields.new_zeros(*fields.shape[:2], prod(self.grid))
        return padded.index_copy_(2, self.inside, fields)


def _interpolate(values: Tensor, dim: int, source: Axis, target: Axis) -> Tensor:
    """Linear interpolation along one axis, so that the whole input is seen on any interval."""
    if np.array_equal(source, target):
        return values
    factor, shift = laid_over(source, target)
    source = factor * source + shift
    position = torch.tensor(np.interp(target, source, np.arange(len(source))), device=values.device)
    below, above = (values.index_select(dim, at.long()) for at in (position, position.ceil()))
    share = position.frac().to(values).view(-1, *[1] * (values.ndim - dim - 1))
    return below.lerp(above, share)

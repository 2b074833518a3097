"""A lift, Fourier layers and a projection, as one node of autograd's graph.

Inside, channels run down the first axis, so that narrow layers vectorise along the points. The
lift is linear, so it is folded into the first layer, which then works on the data's few channels.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from widthlab.kernels import transforms
from widthlab.kernels.activations import ACTIVATIONS, Activation
from widthlab.kernels.products import Affine, complex_product, product
from widthlab.kernels.transforms import Fields, MatrixTransform, Modes, PointTransform, Transform


class Layer(NamedTuple):
    """h ↦ bypass(h) + scale · (the inverse transform of `spectral` times h's modes)."""

    bypass: Affine
    spectral: Float[Tensor, "2 mode width width"]
    scale: float


def fourier_stack(
    x: Float[Tensor, "function channel *grid"],
    lift: Affine,
    layers: Sequence[Layer],
    projection: Affine,
    activation: str,
    modes: Modes,
    points: Int[Tensor, " function"] | None = None,
) -> Float[Tensor, "function field point"]:
    """The outputs on the flattened grid, or at one of its `points` for each function.

    The lifted fields are padded with zeros to `modes.grid`.
    """
    whole = last = transforms.transform(modes, x.device, x.dtype)
    if points is not None and isinstance(whole, MatrixTransform) and len(modes.grid) == 1:
        last, points = PointTransform(whole, points), None
    scales = [(layer.bypass.scale, layer.scale) for layer in layers]
    stack = _Stack(
        ACTIVATIONS[activation],
        modes,
        whole,
        last,
        scales,
        projection.scale,
        torch.is_grad_enabled(),
    )
    weights = (weight for layer in layers for weight in (*layer.bypass[:2], layer.spectral))
    fields = _FourierStack.apply(stack, x, lift.matrix(), *projection[:2], *weights)
    if points is None:
        return fields
    return fields.gather(2, points.view(-1, 1, 1).expand(*fields.shape[:2], 1))


class _Stack(NamedTuple):
    activation: Activation
    modes: Modes
    whole: Transform
    last: Transform
    """The last layer's inverse transform, which may be needed at single points only."""
    scales: list[tuple[float, float]]
    projection_scale: float
    differentiated: bool


class _FourierStack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stack: _Stack, x: Tensor, lift: Tensor, *tensors: Tensor) -> Tensor:
        projection, offset, *weights = tensors
        h = _padded(torch.cat([x.transpose(0, 1), x.new_ones(1, len(x), *x.shape[2:])]), stack)
        saved: list[Tensor] = []
        for number, (bypass_scale, scale) in enumerate(stack.scales):
            bypass, bias, spectral = weights[3 * number : 3 * number + 3]
            if number == 0:
                bypass, spectral = _fold(bypass, lift), _fold(spectral, lift)
            target = stack.last if number == len(stack.scales) - 1 else stack.whole
            spectra = stack.whole.forward(h, weighted=True)
            mixed = complex_product(spectral, spectra, scale)
            mixed[0, 0].add_(bias.unsqueeze(1))  # a bias is the constant mode
            if isinstance(target, PointTransform):
                h = h.gather(2, _at(target, h))
            z = product(bypass, h.flatten(1), bypass_scale).view(-1, *h.shape[1:])
            target.inverse(mixed, z)
            if stack.differentiated:
                saved += bypass, spectral, spectra, h, z
            h = stack.activation.forward(z)
        if stack.last is stack.whole:
            h = _cropped(h, stack, x.shape[2:]).flatten(2)
        ctx.stack, ctx.grid = stack, x.shape[2:]
        ctx.save_for_backward(*saved, lift, weights[0], weights[2], projection, h)
        fields = product(projection, h.flatten(1), stack.projection_scale, offset)
        return fields.view(-1, *h.shape[1:]).transpose(0, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        *saved, lift, first_bypass, first_spectral, projection, h = ctx.saved_tensors
        stack, g = ctx.stack, g.transpose(0, 1).flatten(1).contiguous()
        g_ends = product(g, h.flatten(1).t(), stack.projection_scale), g.sum(1)
        g = product(projection.t(), g, stack.projection_scale).view(h.shape)
        if stack.last is stack.whole:
            g = _padded(g.unflatten(2, ctx.grid), stack)
        g_layers: list[Tensor] = []
        for bypass_scale, scale in reversed(stack.scales):
            *saved, bypass, spectral, spectra, h, z = saved
            target = stack.whole if g_layers else stack.last
            g = stack.activation.backward(g, z, out=g)
            g_mixed = target.forward(g)
            g_layers[:0] = (
                product(g.flatten(1), h.flatten(1).t(), bypass_scale),
                g_mixed[0, 0].sum(1),
                complex_product(g_mixed, spectra.mT, scale, conjugate="b"),
            )
            if saved or ctx.needs_input_grad[1]:
                g = product(bypass.t(), g.flatten(1), bypass_scale).view(h.shape)
                if isinstance(target, PointTransform):
                    g = g.new_zeros(*g.shape[:2], *stack.modes.grid).scatter_(2, _at(target, g), g)
                g_spectra = complex_product(spectral.mT, g_mixed, scale, conjugate="a")
                stack.whole.inverse(g_spectra, g, weighted=True)
        g_x = _cropped(g, stack, ctx.grid)[:-1].transpose(0, 1) if ctx.needs_input_grad[1] else None
        g_lift = _through(first_bypass, g_layers[0]) + _through(first_spectral, g_layers[2])
        g_layers[0], g_layers[2] = _fold(g_layers[0], lift.t()), _fold(g_layers[2], lift.t())
        return None, g_x, g_lift, *g_ends, *g_layers


def _padded(fields: Float[Tensor, "channel function *grid"], stack: _Stack) -> Fields:
    margins = stack.modes.margins(fields.shape[2:])
    return (pad(fields, margins) if any(margins) else fields).flatten(2)


def _cropped(fields: Fields, stack: _Stack, grid: Sequence[int]) -> Tensor:
    return fields.unflatten(2, stack.modes.grid)[:, :, *map(slice, grid)].contiguous()


def _at(target: PointTransform, fields: Fields) -> Int[Tensor, "channel function 1"]:
    return target.points.view(1, -1, 1).expand(len(fields), -1, -1)


def _fold(weight: Float[Tensor, "*out i"], right: Float[Tensor, "i j"]) -> Float[Tensor, "*out j"]:
    return product(weight.flatten(0, -2), right).view(*weight.shape[:-1], -1)


def _through(weight: Float[Tensor, "*out i"], g: Float[Tensor, "*out j"]) -> Float[Tensor, "i j"]:
    """The gradient of `_fold`'s right factor."""
    return product(g.flatten(0, -2).t(), weight.flatten(0, -2)).t()

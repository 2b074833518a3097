"""`fourier_stack` with 16-bit fields, for a GPU, where a step is bound by the bytes that it moves.

Weights are rounded anew for each pass. Sums, the outputs and all gradients of weights are fp32.
"""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Float16
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from widthlab.kernels.fourier_stack import Layer
from widthlab.kernels.half_layer import (
    HalfLayer,
    Lines,
    Operands,
    Spectra,
    affine,
    applied,
    product,
    unrounded_product,
)
from widthlab.kernels.products import Affine
from widthlab.kernels.transforms import Modes

ByMode = Float16[Tensor, "mode function 2*channel"]
_PEAK = 64  # the largest gradient of an output: 2¹⁰ below overflow, and 2²⁰ above denormals
_BLOCKS = 264  # products of 128 × 128 that fill a large GPU twice


def suits_halves(modes: Modes) -> bool:
    """Its transforms are matrices. With more modes than this an FFT in fp32 has far less to do."""
    return all(k <= 1024 and k * n <= 2**25 for k, n in zip(modes.shape, modes.grid, strict=True))


def aligned(channels: int) -> int:
    """Tensor cores take channels in sixteens. The added ones have weights of zero."""
    return channels + -channels % 16


def half_stack(
    x: Float[Tensor, "function channel *grid"],
    lift: Affine,
    layers: Sequence[Layer],
    projection: Affine,
    activation: str,
    modes: Modes,
    layer: HalfLayer,
) -> Float[Tensor, "function field *grid"]:
    grid = x.shape[2:]
    x = pad(x.movedim(1, -1), (0, 1), value=1)  # the lift's bias is the weight of this channel
    if grid != modes.grid:
        x = pad(x, [0, 0, *modes.margins(grid)])
    weights = [weight for each in layers for weight in (*each.bypass[:2], each.spectral)]
    lifting = lift.matrix()  # it is linear, so the first layer can act on the data's channels
    weights[0], weights[2] = weights[0] @ lifting, weights[2] @ lifting
    scales = [scale for each in layers for scale in (each.bypass.scale, 1, each.scale)]
    stack = _Stack(layer, activation, _transform(modes, x.device), [*scales, projection.scale])
    fields = _HalfStack.apply(stack, x, *weights, projection.weight)
    return (fields[:, *map(slice, grid)] + projection.bias).movedim(-1, 1)


class _Transform:
    """A layer transforms along the last axis. This holds its matrices, and does the other axes.

    Forward transforms take means, so that a mode is never larger than twice the field.
    """

    def __init__(self, modes: Modes, device: torch.device) -> None:
        def rounded(matrix: np.ndarray) -> Tensor:
            return torch.tensor(matrix, dtype=torch.float16).contiguous().to(device)

        *others, last = modes.waves()
        self.modes = modes
        self.plain, self.doubled = (
            rounded(waves.T.reshape(modes.grid[-1], -1))
            for waves in (last, last * (1 + modes.paired)[:, None])
        )
        quarter_turn = np.array([[0, -1], [1, 0]])
        self.others = [
            rounded(np.kron(re, np.eye(2)) + np.kron(im, quarter_turn)) for re, im in others
        ]

    def by_mode(self, spectra: Spectra) -> ByMode:
        channels = spectra.shape[2]
        spectra = spectra.view(-1, *self.modes.grid[:-1], self.modes.shape[-1], 2, channels)
        for axis, matrix in enumerate(self.others, 1):
            spectra = _along(axis, matrix, spectra, 1 / spectra.shape[axis])
        return spectra.reshape(len(spectra), -1, 2 * channels).transpose(0, 1)

    def mixed(self, spectra: ByMode, blocks: Float16[Tensor, "mode 2*channel 2*out"]) -> Spectra:
        """Multiply each mode by its block, and transform back along all axes but the last."""
        mixed = spectra.new_empty(spectra.shape[1], len(blocks), blocks.shape[2])
        product(spectra, blocks, mixed.transpose(0, 1))
        mixed = mixed.view(len(mixed), *self.modes.shape, 2, -1)
        for axis, matrix in enumerate(self.others, 1):
            mixed = _along(axis, matrix.t(), mixed, 1)
        return mixed.contiguous().view(-1, self.plain.shape[1], mixed.shape[-1])


_transform = cache(_Transform)  # never evicted: a CUDA graph reads its tensors


def _along(axis: int, matrix: Tensor, spectra: Tensor, scale: float) -> Tensor:
    """A complex product along one axis of (..., real or imaginary, channel)."""
    spectra = spectra.movedim(axis, -3)
    result = applied(matrix, spectra.reshape(-1, matrix.shape[1], spectra.shape[-1]), scale)
    return result.view(*spectra.shape[:-3], -1, *spectra.shape[-2:]).movedim(-3, axis)


class _Stack(NamedTuple):
    layer: HalfLayer
    activation: str
    transform: _Transform
    scales: list[float]
    """One for each weight: each layer's bypass, bias and spectral weight, then the projection."""


class _HalfStack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stack: _Stack, x: Tensor, *weights: Tensor) -> Tensor:
        layer, activation, transform, scales = stack
        *rounded, projection = _rounded(weights, scales)
        h = x.new_zeros(*x.shape[:-1], aligned(x.shape[-1]), dtype=torch.float16)
        h[..., : x.shape[-1]] = x
        h, saved = h.flatten(0, -3), list[Tensor]()
        spectra: Any = applied(transform.plain.t(), h, 1 / h.shape[1])
        while rounded:
            bypass, bias, blocks, *rounded = rounded
            spectra = transform.by_mode(spectra)
            saved += bypass, blocks, h, spectra
            waves = transform.doubled, transform.mixed(spectra, blocks.mT)
            forward = transform.plain if rounded else None
            h, kept, spectra = layer(Operands(h, bypass.t(), *waves, forward, activation, bias))
            saved.append(kept)
        ctx.stack, ctx.shapes = stack, [tensor.shape for tensor in (x, *weights)]
        ctx.save_for_backward(*saved, projection, h)
        fields = unrounded_product(h.view(1, -1, h.shape[2]), projection.t()[None])
        return fields.view(*x.shape[:-1], -1)[..., : len(weights[-1])]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g_fields: Tensor) -> tuple[Tensor | None, ...]:
        layer, activation, transform, scales = ctx.stack
        (*saved, weight, h), (x_shape, *shapes) = ctx.saved_tensors, ctx.shapes
        unit = torch.linalg.vector_norm(g_fields, torch.inf).clamp_(min=1e-30).div_(_PEAK)
        g = h.new_zeros(*g_fields.shape[:-1], len(weight))
        torch.div(g_fields, unit, out=g[..., : g_fields.shape[-1]])
        g, mixed = g.flatten(0, -3), None
        gradients = [_outer(g, h, shapes.pop())]
        while saved:
            *saved, bypass, blocks, h, spectra, kept = saved
            *shapes, bypass_shape, (width,), spectral_shape = shapes
            waves = transform.plain, mixed, transform.doubled
            g, _, g_spectra = layer(Operands(g, weight, *waves, activation, kept=kept))
            g_spectra, weight = transform.by_mode(g_spectra), bypass
            gradients[:0] = (
                _outer(g, h, bypass_shape),
                g_spectra[0, :, :width].sum(0, dtype=torch.float32),  # a bias is the constant mode
                _complex_outer(g_spectra, spectra, spectral_shape),
            )
            if saved or ctx.needs_input_grad[1]:
                mixed = transform.mixed(g_spectra, blocks)
        points = prod(transform.modes.grid)  # what came from spectra is a mean, and should be a sum
        factors = [float(scale * (points if n % 3 else 1)) for n, scale in enumerate(scales)]
        torch._foreach_mul_(gradients, factors)
        torch._foreach_mul_(gradients, unit)
        if not ctx.needs_input_grad[1]:
            return None, None, *gradients
        g = affine(Operands(g, weight, transform.plain, mixed, None, activation))
        return None, unit * g[..., : x_shape[-1]].float().view(x_shape), *gradients


def _rounded(weights: Sequence[Tensor], scales: Sequence[float]) -> list[Tensor]:
    """The scaled weights in 16 bits. A complex one becomes the real blocks [re −im; im re]."""
    shapes = [
        (w.shape[1], 2 * aligned(w.shape[2]), 2 * aligned(w.shape[3]))
        if w.ndim == 4
        else tuple(map(aligned, w.shape))
        for w in weights
    ]
    sizes = list(map(prod, shapes))
    parts = weights[0].new_zeros(sum(sizes), dtype=torch.float16).split(sizes)
    rounded = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    for weight, scale, into in zip(weights, scales, rounded, strict=True):
        if weight.ndim == 2:
            torch.mul(weight, scale, out=into[: len(weight), : weight.shape[1]])
        elif weight.ndim == 4:
            blocks = _quarters(into, weight.shape)
            torch.mul(weight, scale, out=blocks[:, 0])
            torch.mul(weight[1], -scale, out=blocks[0, 1])
            torch.mul(weight[0], scale, out=blocks[1, 1])
    biases = list(weights[1::3])
    torch._foreach_copy_([into[: len(biases[0])] for into in rounded[1::3]], biases)
    return rounded


def _quarters(blocks: Tensor, shape: torch.Size) -> Float[Tensor, "2 2 mode out channel"]:
    """A view of the blocks of a spectral weight of this shape."""
    blocks = blocks.view(len(blocks), 2, blocks.shape[1] // 2, 2, -1)
    return blocks.permute(1, 3, 0, 2, 4)[..., : shape[2], : shape[3]]


def _outer(g: Lines, h: Lines, shape: torch.Size) -> Float[Tensor, "out channel"]:
    """gᵀ h over all points. One product would leave most of a GPU idle, so it is cut in parts."""
    points, tiles = prod(g.shape[:2]), -(-g.shape[2] // 128) * -(-h.shape[2] // 128)
    most = max(1, min(_BLOCKS // tiles, points // 256))
    parts = next(count for count in range(most, 0, -1) if points % count == 0)
    sums = unrounded_product(g.view(parts, -1, g.shape[2]).mT, h.view(parts, -1, h.shape[2]))
    return sums[:, : shape[0], : shape[1]].sum(0)


def _complex_outer(g: ByMode, h: ByMode, shape: torch.Size) -> Float[Tensor, "2 mode out channel"]:
    blocks = _quarters(unrounded_product(g.mT, h), shape)
    result = blocks.new_empty(shape)
    torch.add(blocks[0, 0], blocks[1, 1], out=result[0])
    torch.sub(blocks[1, 0], blocks[0, 1], out=result[1])
    return result

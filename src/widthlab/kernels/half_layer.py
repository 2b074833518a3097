"""One Fourier layer on 16-bit fields, in torch's own kernels.

A field is a stack of lines along the grid's last axis. Channels come last, in a multiple of 16.
The backward pass is the same layer, with the activation's derivative in place of the activation.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float, Float16
from torch import Tensor

from widthlab.kernels.activations import ACTIVATIONS

Lines = Float16[Tensor, "line point channel"]
Spectra = Float16[Tensor, "line wave channel"]
"""A wave is the real or the imaginary part of a mode."""
Waves = Float16[Tensor, "point wave"]
IN_PLACE = ("selu", "tanh", "relu")
"""The activations whose derivatives read their values, so that z need not be kept."""


class Operands(NamedTuple):
    """z = h weight + inverse mixed. Forward gives f(z + bias), and backward z f′(kept)."""

    h: Float16[Tensor, "line point inner"]
    weight: Float16[Tensor, "inner channel"]
    inverse: Waves
    mixed: Spectra | None
    forward: Waves | None
    """What transforms the result, if its spectra are wanted."""
    activation: str
    bias: Float16[Tensor, " channel"] | None = None
    kept: Lines | None = None


class Results(NamedTuple):
    fields: Lines
    kept: Lines
    """What the activation's derivative will read."""
    spectra: Spectra | None


HalfLayer = Callable[[Operands], Results]


def torch_layer(operands: Operands) -> Results:
    z, activation = affine(operands), ACTIVATIONS[operands.activation]
    if operands.kept is None:
        fields = activation.forward(z)
    else:
        fields = activation.backward(z, operands.kept, out=z)
    waves = operands.forward
    return Results(fields, z, None if waves is None else applied(waves.t(), fields, 1 / len(waves)))


def affine(operands: Operands) -> Lines:
    """z, with the bias if there is one."""
    h, weight, bias = operands.h, _widened(operands.weight), operands.bias
    rows = _widened(h.flatten(0, 1))
    z = torch.mm(rows, weight) if bias is None else torch.addmm(_widened(bias), rows, weight)
    z = z.half().view(*h.shape[:2], -1)
    if operands.mixed is not None:
        product(operands.inverse.expand(len(z), -1, -1), operands.mixed, z, keep=1)
    return z


def applied(
    matrix: Float16[Tensor, "i k"], stack: Float16[Tensor, "batch k j"], scale: float = 1
) -> Float16[Tensor, "batch i j"]:
    into = stack.new_empty(len(stack), len(matrix), stack.shape[2])
    return product(matrix.expand(len(stack), -1, -1), stack, into, scale)


def product(
    a: Float16[Tensor, "batch i k"],
    b: Float16[Tensor, "batch k j"],
    into: Float16[Tensor, "batch i j"],
    scale: float = 1,
    keep: int = 0,
) -> Float16[Tensor, "batch i j"]:
    """Set `into` to scale · a b + keep · `into`. The sum is scaled before it is rounded."""
    total = _widened(into).baddbmm_(_widened(a), _widened(b), beta=keep, alpha=scale)
    return into if total is into else into.copy_(total)


def unrounded_product(
    a: Float16[Tensor, "batch i k"], b: Float16[Tensor, "batch k j"]
) -> Float[Tensor, "batch i j"]:
    return torch.bmm(a.float(), b.float()) if a.is_cpu else torch.bmm(a, b, out_dtype=torch.float32)


def _widened(tensor: Tensor) -> Tensor:
    """A GPU multiplies 16-bit numbers exactly and sums in fp32. So does a CPU's fp32 product of
    the same numbers, ten times faster than its 16-bit one."""
    return tensor.float() if tensor.is_cpu else tensor

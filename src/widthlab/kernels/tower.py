"""The forward and backward pass of affine layers, each with an activation.

Features run down the first axis, so that narrow layers vectorise along the rows.
"""

from collections.abc import Sequence

from torch import Tensor

from widthlab.kernels.activations import Activation
from widthlab.kernels.picks import Columns
from widthlab.kernels.products import product


def forward(
    h: Columns, parameters: Sequence[Tensor], scales: Sequence[float], activation: Activation
) -> tuple[Columns, list[Tensor]]:
    """`parameters` are each layer's weight and bias. Also returns what `backward` needs."""
    saved: list[Tensor] = []
    for weight, bias, scale in zip(parameters[::2], parameters[1::2], scales, strict=True):
        z = product(weight, h, scale, bias)
        saved += weight, h, z
        h = activation.forward(z)
    return h, saved


def backward(
    g: Columns,
    saved: Sequence[Tensor],
    scales: Sequence[float],
    activation: Activation,
    to_input: bool,
) -> list[Tensor | None]:
    """The gradients of the input, as rows, and of the parameters. Overwrites `g`."""
    gradients: list[Tensor | None] = []
    for scale in reversed(scales):
        *saved, weight, h, z = saved
        g = activation.backward(g, z, out=g)
        gradients[:0] = product(g, h.t(), scale), g.sum(1)
        if saved or to_input:
            g = product(weight.t(), g, scale)
    return [g.t() if to_input else None, *gradients]

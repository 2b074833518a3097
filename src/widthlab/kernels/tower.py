"""Affine layers, each with an activation, as one node of autograd's graph.

Inside, features run down the first axis, so that narrow layers vectorise along the rows.
"""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from widthlab.kernels.activations import ACTIVATIONS, Activation
from widthlab.kernels.products import Affine, product


def tower(
    x: Float[Tensor, "row inputs"], layers: Sequence[Affine], activation: str
) -> Float[Tensor, "row width"]:
    weights, biases, scales = zip(*layers, strict=True)
    return _Tower.apply(ACTIVATIONS[activation], scales, x, *weights, *biases)


class _Tower(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, activation: Activation, scales: Sequence[float], x: Tensor, *parameters: Tensor
    ) -> Tensor:
        h, saved = x.t(), list[Tensor]()
        for weight, bias, scale in zip(parameters, parameters[len(scales) :], scales, strict=False):
            z = product(weight, h, scale, bias)
            saved += weight, h, z
            h = activation.forward(z)
        ctx.activation, ctx.scales = activation, scales
        ctx.save_for_backward(*saved)
        return h.t()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Any) -> tuple[Tensor | None, ...]:
        saved, g, g_weights, g_biases = ctx.saved_tensors, g.t(), list[Tensor](), list[Tensor]()
        for scale in reversed(ctx.scales):
            *saved, weight, h, z = saved
            # The gradient that autograd hands in may not be overwritten.
            g = ctx.activation.backward(g, z, out=g if g_weights else torch.empty_like(z))
            g_weights.append(product(g, h.t(), scale))
            g_biases.append(g.sum(1))
            g = product(weight.t(), g, scale) if saved or ctx.needs_input_grad[2] else None
        return None, None, g if g is None else g.t(), *g_weights[::-1], *g_biases[::-1]

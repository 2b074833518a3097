"""An affine layer on columns: features run down the first axis, so narrow layers vectorise."""

from __future__ import annotations  # or each call would evaluate its pullback's shapes

import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.config.training import Parametrisation
from widthlab.kernels.products import accumulate, product
from widthlab.models.base import Pullback
from widthlab.models.parametrisation import Role, initial_bias, initial_weight


def gradient(parameter: Tensor) -> Tensor:
    """The tensor that pullbacks add to."""
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, kind: Parametrisation, role: Role) -> None:
        super().__init__()
        weight, self.scale = initial_weight(kind, role, (outputs, inputs))
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(initial_bias(kind, outputs, inputs))
        self.reads_data = role == "input"

    def forward(self, x: Float[Tensor, "inputs n"]) -> tuple[Float[Tensor, "outputs n"], Pullback]:
        weight, bias, scale = self.weight, self.bias, self.scale

        def pullback(g: Float[Tensor, "outputs n"]) -> Float[Tensor, "inputs n"] | None:
            accumulate(gradient(weight), g, x.t(), scale)
            gradient(bias).add_(g.sum(1, keepdim=True))
            return None if self.reads_data else product(weight.t(), g, scale)

        return product(weight, x, scale, bias), pullback

    def matrix(self) -> tuple[Float[Tensor, "outputs inputs+1"], Pullback]:
        """The layer as one matrix, to act on columns that end in a 1 or to fold into another."""
        weight, bias, scale = self.weight, self.bias, self.scale

        def pullback(g: Float[Tensor, "outputs inputs+1"]) -> None:
            gradient(weight).add_(g[:, :-1], alpha=scale)
            gradient(bias).add_(g[:, -1:])

        return torch.cat([weight * scale, bias], 1), pullback


def chain(pullbacks: list[Pullback]) -> Pullback:
    """The pullback of steps taken in this order. Each is dropped once used, to free its memory."""

    def pullback(g: Tensor) -> Tensor:
        while pullbacks:
            g = pullbacks.pop()(g)
        return g

    return pullback

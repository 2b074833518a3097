"""A model of your own: a residual MLP from all input values to all output values."""

from math import prod

from torch import nn


class Residual(nn.Sequential):
    def forward(self, h):
        return h + super().forward(h)


def build(width, input_shape, output_shape, blocks=2):
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(prod(input_shape), width),
        *(Residual(nn.GELU(), nn.Linear(width, width)) for _ in range(blocks)),
        nn.Linear(width, prod(output_shape)),
        nn.Unflatten(1, output_shape),
    )

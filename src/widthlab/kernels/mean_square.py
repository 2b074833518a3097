"""The mean squared difference, for which torch takes several times as long on a CPU."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable


def mean_square(
    prediction: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]
) -> Float[Tensor, ""]:
    """Differentiable once in `prediction`, whose order in memory the gradient keeps."""
    return _MeanSquare.apply(prediction, target)


class _MeanSquare(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, prediction: Tensor, target: Tensor) -> Tensor:
        residual = prediction - target
        ctx.save_for_backward(residual)
        flat = residual.as_strided([residual.numel()], [1])
        return torch.dot(flat, flat).div_(len(flat))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor, None]:
        (residual,) = ctx.saved_tensors
        return residual.mul_(g * (2 / residual.numel())), None

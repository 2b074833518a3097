"""Adam's update of many tensors in one call.

This is the kernel behind `torch.optim.AdamW(fused=True)`. That class takes a second to import
torch's compiler, and longer per step than a narrow model does.
"""

import torch
from jaxtyping import Float
from torch import Tensor


def fused_adam(
    weights: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    updates: Float[Tensor, ""],
    rate: Float[Tensor, ""],
    betas: tuple[float, float],
    epsilon: float,
) -> None:
    """All tensors are real and contiguous. CUDA reads `updates` and `rate` as float32."""
    torch._fused_adam_(
        weights,
        gradients,
        means,
        squares,
        [],
        [updates] * len(weights),
        lr=rate,
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=0.0,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )

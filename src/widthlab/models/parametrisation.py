"""How weights start and how the forward pass scales them: this decides what width does.

paper      N(0, 1), multiplied by 1/√fan_in. The rows of a last layer have unit norm (Assumptions 3
           and 6), and spectral weights are zero.
standard   PyTorch's own initialisation, and Li et al.'s for spectral weights; no multiplier.
mup        Yang and Hu's maximal update parametrisation for Adam. Adam's step does not depend on a
           gradient's size, so a multiplier on a weight is also a factor on its learning rate.
"""

from math import sqrt
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from widthlab.models.model import Parametrisation

Role = Literal["input", "hidden", "spectral", "basis", "output"]
"""A layer's place. "basis" ends a DON's tower, and is summed over by the other tower."""
MUP_BASE_WIDTH = 16  # here μP's learning rates are those of the standard parametrisation


def initial_weight(
    scheme: Parametrisation, role: Role, shape: tuple[int, ...]
) -> tuple[Float[Tensor, "*shape"], float]:
    """Draw a weight whose last axis is its fan-in, and return it with its multiplier."""
    fan_in = shape[-1]
    if scheme == "standard":
        if role == "spectral":
            return torch.rand(shape) / fan_in**2, 1.0
        return (2 * torch.rand(shape) - 1) / sqrt(fan_in), 1.0
    weight = torch.randn(shape)
    if role == "spectral":
        weight.zero_()  # random ones take thousands of steps to unlearn, or are never unlearnt
    if scheme == "paper":
        if role in ("basis", "output"):
            weight /= weight.norm(dim=-1, keepdim=True)
        return weight, 1 / sqrt(fan_in)
    multiplier = 1.0 if role == "input" else MUP_BASE_WIDTH / fan_in
    deviation = sqrt(MUP_BASE_WIDTH) / fan_in if role == "output" else 1 / sqrt(fan_in)
    return weight * (deviation / multiplier), multiplier


def initial_bias(scheme: Parametrisation, outputs: int, fan_in: int) -> Float[Tensor, " outputs"]:
    if scheme == "standard":
        return (2 * torch.rand(outputs) - 1) / sqrt(fan_in)
    return torch.zeros(outputs)


def basis_multiplier(scheme: Parametrisation, basis: int) -> float:
    """The factor on a DON's sum over its basis, which under μP is a read-out layer."""
    return sqrt(MUP_BASE_WIDTH) / basis if scheme == "mup" else 1.0

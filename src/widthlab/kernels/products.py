"""Matrix products by the fastest route, for use where autograd is off.

On the CPU torch sends float32 products to MKL, which runs at half speed on AMD processors. Its
other library, oneDNN, is fast on all of them but takes longer to start a product.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

_LARGE = 2**20  # multiplications from which oneDNN earns back its start
# A private call: a torch that lacks it is slower, and no less right.
_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class Affine(NamedTuple):
    """x ↦ scale · weight x + bias."""

    weight: Float[Tensor, "outputs inputs"]
    bias: Float[Tensor, " outputs"]
    scale: float

    def matrix(self) -> Float[Tensor, "outputs inputs+1"]:
        """As one matrix, to act on columns that end in a 1."""
        return torch.cat([self.weight * self.scale, self.bias[:, None]], 1)


def product(
    a: Float[Tensor, "i k"],
    b: Float[Tensor, "k j"],
    scale: float = 1.0,
    bias: Float[Tensor, " i"] | None = None,
) -> Float[Tensor, "i j"]:
    """scale · a b, with `bias` added to each column."""
    if not _is_large(a, b):
        if bias is None:
            return torch.mm(a, b) if scale == 1 else torch.addmm(b[0], a, b, beta=0, alpha=scale)
        return torch.addmm(bias.unsqueeze(1), a, b, alpha=scale)
    if bias is not None:
        result = _onednn(a, b)
        return torch.add(bias.unsqueeze(1), result, alpha=scale, out=result)
    if scale == 1:
        return _onednn(a, b)
    if len(a) * b.shape[1] < min(a.numel(), b.numel()):  # the smallest of the three is scaled
        return _onednn(a, b).mul_(scale)
    return _onednn(a * scale, b) if a.numel() < b.numel() else _onednn(a, b * scale)


def accumulate(
    into: Float[Tensor, "i j"], a: Float[Tensor, "i k"], b: Float[Tensor, "k j"]
) -> None:
    """Add a b to `into`."""
    if _is_large(a, b):
        into.add_(_onednn(a, b))
    else:
        into.addmm_(a, b)


def complex_product(
    a: Float[Tensor, "2 mode i k"],
    b: Float[Tensor, "2 mode k j"],
    scale: float,
    conjugate: str = "",
) -> Float[Tensor, "2 mode i j"]:
    """scale · a b for each mode, real and imaginary parts apart; `conjugate` is "a" or "b"."""
    a_sign, b_sign = (-1 if conjugate == name else 1 for name in "ab")
    (a_real, a_imaginary), (b_real, b_imaginary) = a.unbind(), b.unbind()
    result = a.new_empty(*a.shape[:3], b.shape[3])
    real, imaginary = result.unbind()
    real.baddbmm_(a_real, b_real, beta=0, alpha=scale)
    real.baddbmm_(a_imaginary, b_imaginary, alpha=-scale * a_sign * b_sign)
    imaginary.baddbmm_(a_real, b_imaginary, beta=0, alpha=scale * b_sign)
    imaginary.baddbmm_(a_imaginary, b_real, alpha=scale * a_sign)
    return result


def _is_large(a: Tensor, b: Tensor) -> bool:
    return a.numel() * b.shape[1] >= _LARGE and _ONEDNN and a.is_cpu and a.dtype is torch.float32


def _onednn(a: Float[Tensor, "i k"], b: Float[Tensor, "k j"]) -> Float[Tensor, "i j"]:
    if len(b) == 1:
        return a * b
    # Operands that are dense in neither order would fall to a very slow reference kernel.
    transposed = b.t() if b.is_contiguous() else b.t().contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a, transposed, None, "none", [], "")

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
    result = a.new_empty(*a.shape[:3], b.shape[3])
    if _is_large(a[0, 0], b[0, 0]):
        _mode_by_mode(a, b, scale, a_sign, b_sign, result)
        return result
    (a_real, a_imaginary), (b_real, b_imaginary) = a.unbind(), b.unbind()
    real, imaginary = result.unbind()
    real.baddbmm_(a_real, b_real, beta=0, alpha=scale)
    real.baddbmm_(a_imaginary, b_imaginary, alpha=-scale * a_sign * b_sign)
    imaginary.baddbmm_(a_real, b_imaginary, beta=0, alpha=scale * b_sign)
    imaginary.baddbmm_(a_imaginary, b_real, alpha=scale * a_sign)
    return result


def _mode_by_mode(
    a: Tensor, b: Tensor, scale: float, a_sign: int, b_sign: int, result: Tensor
) -> None:
    """oneDNN has no batches. Only the smaller two of the three tensors are rearranged."""
    real, imaginary = b[0] * scale, b[1] * (scale * b_sign)
    if a.numel() < result.numel():  # [a_real, a_imaginary] times a column of blocks for each part
        a = torch.cat([a[0], a[1] * a_sign], 2)
        columns = torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)
        for part, column in zip(result, columns, strict=True):
            for mode in range(len(a)):
                part[mode] = _onednn(a[mode], column[mode])
        return
    size, b = b.shape[3], torch.cat([real, imaginary], 2)
    for mode in range(len(b)):
        by_real, by_imaginary = (
            _onednn(part, b[mode]) if part.is_contiguous() else _onednn(b[mode].t(), part.t()).t()
            for part in a[:, mode]
        )
        torch.sub(by_real[:, :size], by_imaginary[:, size:], alpha=a_sign, out=result[0, mode])
        torch.add(by_real[:, size:], by_imaginary[:, :size], alpha=a_sign, out=result[1, mode])


def _is_large(a: Tensor, b: Tensor) -> bool:
    return a.numel() * b.shape[1] >= _LARGE and _ONEDNN and a.is_cpu and a.dtype is torch.float32


def _onednn(a: Float[Tensor, "i k"], b: Float[Tensor, "k j"]) -> Float[Tensor, "i j"]:
    if len(b) == 1:
        return a * b
    # Operands that are dense in neither order would fall to a very slow reference kernel.
    transposed = b.t() if b.is_contiguous() else b.t().contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a, transposed, None, "none", [], "")

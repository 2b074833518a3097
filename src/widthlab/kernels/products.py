"""Matrix products by the fastest route.

On the CPU torch sends float32 products to MKL, which runs at half speed on AMD processors. Its
other library, oneDNN, is fast on all of them but takes longer to start a product.
"""

import torch
from jaxtyping import Float
from torch import Tensor

_LARGE = 2**20  # multiplications from which oneDNN earns back its start
_ONEDNN = torch.backends.mkldnn.is_available()


def product(
    a: Float[Tensor, "i k"],
    b: Float[Tensor, "k j"],
    scale: float = 1.0,
    bias: Float[Tensor, "i 1"] | None = None,
) -> Float[Tensor, "i j"]:
    """scale · a b + bias."""
    if not _is_large(a, b):
        if bias is None:
            return torch.mm(a, b) if scale == 1 else torch.addmm(b[0], a, b, beta=0, alpha=scale)
        return torch.addmm(bias, a, b, alpha=scale)
    if bias is None:
        if scale != 1:
            a, b = (a * scale, b) if a.numel() < b.numel() else (a, b * scale)
        return _onednn(a, b) if len(b) > 1 else a * b
    result = _onednn(a, b)
    return torch.add(bias, result, alpha=scale, out=result)


def accumulate(
    into: Float[Tensor, "i j"], a: Float[Tensor, "i k"], b: Float[Tensor, "k j"], scale: float = 1.0
) -> None:
    """Add scale · a b to `into`."""
    if _is_large(a, b):
        into.add_(_onednn(a, b), alpha=scale)
    else:
        into.addmm_(a, b, alpha=scale)


def accumulate_complex(
    into: Float[Tensor, "2 mode i j"],
    a: Float[Tensor, "2 mode i k"],
    b: Float[Tensor, "2 mode k j"],
    scale: float,
    conjugate: str = "",
) -> None:
    """Add scale · a b for each mode, real and imaginary parts apart; `conjugate` is "a" or "b"."""
    a_sign, b_sign = (-1 if conjugate == name else 1 for name in "ab")
    (a_real, a_imaginary), (b_real, b_imaginary) = a.unbind(), b.unbind()
    into[0].baddbmm_(a_real, b_real, alpha=scale).baddbmm_(
        a_imaginary, b_imaginary, alpha=-scale * a_sign * b_sign
    )
    into[1].baddbmm_(a_real, b_imaginary, alpha=scale * b_sign).baddbmm_(
        a_imaginary, b_real, alpha=scale * a_sign
    )


def _is_large(a: Tensor, b: Tensor) -> bool:
    return (
        a.numel() * b.shape[1] >= _LARGE
        and _ONEDNN
        and a.is_cpu
        and a.dtype is torch.float32
        and not torch.is_grad_enabled()
    )


def _onednn(a: Float[Tensor, "i k"], b: Float[Tensor, "k j"]) -> Float[Tensor, "i j"]:
    # Operands that are dense in neither order would fall to a very slow reference kernel.
    transposed = b.t() if b.is_contiguous() else b.t().contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a, transposed, None, "none", [], "")

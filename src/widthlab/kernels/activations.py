"""Activations and their derivatives, written over their arguments where they can be."""

from collections.abc import Callable
from math import e, log2
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
# As tensors, since torch would otherwise convert each number at every call.
_ZERO, _LOG2_E, _SCALE, _FLOOR = torch.tensor(
    [0, log2(e), SELU_SCALE, -SELU_ALPHA * SELU_SCALE], dtype=torch.float32, device="cpu"
)


class Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    """Either overwrites its argument or leaves it; `derivative` reads what the argument then is."""
    derivative: Any
    before: tuple[Any, ...] = ()
    after: tuple[Any, ...] = ()

    def backward(self, g: Tensor, kept: Tensor, out: Tensor) -> Tensor:
        return self.derivative.grad_input(g, *self.before, kept, *self.after, grad_input=out)


def _selu_(z: Tensor) -> Tensor:
    if z.numel() <= 2**13 or not z.is_cpu or z.dtype is not torch.float32:
        return torch.selu_(z)
    # The CPU's own kernel calls expm1, which is several times slower than exp2.
    for part in z.view(-1).split(2**18) if z.numel() > 2**18 else [z]:  # a part stays in the cache
        curve = (part * _LOG2_E).exp2_()
        torch.add(_FLOOR, curve, alpha=SELU_ALPHA * SELU_SCALE, out=curve)
        part.mul_(_SCALE).clamp_(_ZERO, curve)  # the curve is the lower of the two below zero alone
    return z


_aten = torch.ops.aten
ACTIVATIONS = {
    "selu": Activation(_selu_, _aten.elu_backward, before=(SELU_ALPHA, SELU_SCALE, 1, True)),
    "tanh": Activation(torch.tanh_, _aten.tanh_backward),
    "relu": Activation(torch.relu_, _aten.threshold_backward, after=(0,)),
    "gelu": Activation(functional.gelu, _aten.gelu_backward),
    "silu": Activation(functional.silu, _aten.silu_backward),
    "softplus": Activation(functional.softplus, _aten.softplus_backward, after=(1, 20)),
}

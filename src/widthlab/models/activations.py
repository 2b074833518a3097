"""Activations and their pullbacks, both of which may overwrite their argument."""

from collections.abc import Callable
from math import e, log2

import torch
from torch import Tensor
from torch.nn import functional

from widthlab.models.base import Pullback

Activation = Callable[[Tensor], tuple[Tensor, Pullback]]
aten = torch.ops.aten
_elu_backward = aten.elu_backward.grad_input
_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
# As tensors, since torch would otherwise convert each number at every call.
_ONE, _LOG2_E, _SCALE = torch.tensor([1, log2(e), _SELU_SCALE], dtype=torch.float32, device="cpu")


def _selu(z: Tensor) -> tuple[Tensor, Pullback]:
    if z.numel() > 2**13 and z.is_cpu and not torch.is_grad_enabled():
        # The CPU's own kernel calls expm1, which is several times slower than exp2.
        below = z.clamp(max=0).mul_(_LOG2_E).exp2_().sub_(_ONE)
        y = z.relu_().add_(below, alpha=_SELU_ALPHA).mul_(_SCALE)
    else:
        y = torch.selu_(z)
    return y, lambda g: _elu_backward(g, _SELU_ALPHA, _SELU_SCALE, 1, True, y, grad_input=g)


def _tanh(z: Tensor) -> tuple[Tensor, Pullback]:
    y = z.tanh_()
    return y, lambda g: aten.tanh_backward.default(g, y)


def _relu(z: Tensor) -> tuple[Tensor, Pullback]:
    y = z.relu_()
    return y, lambda g: aten.threshold_backward.default(g, y, 0)


ACTIVATIONS: dict[str, Activation] = {
    "selu": _selu,
    "tanh": _tanh,
    "relu": _relu,
    "gelu": lambda z: (functional.gelu(z), lambda g: aten.gelu_backward.default(g, z)),
    "silu": lambda z: (functional.silu(z), lambda g: aten.silu_backward.default(g, z)),
    "softplus": lambda z: (functional.softplus(z), lambda g: g * z.sigmoid()),
}

"""Where the kernels run, and at what precision. Nothing set here outlives its block."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Literal

import torch

Precision = Literal["fp32", "tf32"]
_ACTIVE: ContextVar[Precision | None] = ContextVar("precision", default=None)


def active() -> Precision | None:
    """None outside `fast`. Models then take their plain path, with derivatives of any order."""
    return _ACTIVE.get()


@contextmanager
def fast(device: torch.device, precision: Precision = "fp32") -> Iterator[None]:
    """Let models call the kernels, which give first derivatives only."""
    token = _ACTIVE.set(precision)
    try:
        with nullcontext() if device.type == "cpu" else tf32(precision != "fp32"):
            yield
    finally:
        _ACTIVE.reset(token)


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 in a GPU's products and convolutions."""
    backends: Any = torch.backends
    switches = backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn
    before = [switch.fp32_precision for switch in switches]
    # torch has old and new switches, and reading an old one raises where the two disagree.
    # Setting an old one sets both.
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    backends.cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        level = "medium" if before[1] == "bf16" else "high" if before[0] == "tf32" else "highest"
        torch.set_float32_matmul_precision(level)
        backends.cudnn.allow_tf32 = before[2] == "tf32"
        for switch, setting in zip(switches, before, strict=True):
            switch.fp32_precision = setting

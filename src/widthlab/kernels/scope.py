"""Where the kernels run, and at what precision. Nothing set here outlives its block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import torch

Precision = Literal["fp32", "fp16"]
"""Of the fields between layers. Weights and sums are always fp32."""
_ACTIVE: ContextVar[Precision | None] = ContextVar("precision", default=None)


def active() -> Precision | None:
    """None outside `fast`. Models then take their plain path, with derivatives of any order."""
    return _ACTIVE.get()


@contextmanager
def fast(
    device: torch.device, precision: Precision = "fp32", strict: bool = False
) -> Iterator[None]:
    """Let models call the kernels, which give first derivatives only."""
    token = _ACTIVE.set(precision)
    try:
        with repeatable(device, strict):
            yield
    finally:
        _ACTIVE.reset(token)


@contextmanager
def repeatable(device: torch.device, strict: bool) -> Iterator[None]:
    """Have a GPU sum in fp32, and in the same order each time.

    `strict` is for code that may add to one place from several threads, as the gradient of a
    gather does. torch then takes slower kernels, and warns of an operation that has none.
    """
    if device.type == "cpu":
        yield
        return
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    reduction = "allow_fp16_reduced_precision_reduction"
    with ExitStack() as stack:
        stack.enter_context(tf32(False))
        both = getattr(matmul, reduction), getattr(matmul, f"{reduction}_split_k")
        stack.callback(setattr, matmul, reduction, both)
        setattr(matmul, reduction, False)
        for owner, name, value in (
            (matmul, "allow_fp16_accumulation", False),
            (cudnn, "benchmark", False),
            (cudnn, "deterministic", True),
            (torch.utils.deterministic, "fill_uninitialized_memory", False),
        ):
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        if strict and not torch.get_deterministic_debug_mode():
            stack.callback(torch.set_deterministic_debug_mode, "default")
            torch.set_deterministic_debug_mode("warn")
        yield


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

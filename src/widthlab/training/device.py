"""All that differs between the CPU and a GPU."""

import ctypes
import platform
from collections.abc import Callable

import torch
from torch import Tensor

from widthlab.errors import WidthlabError
from widthlab.models.base import Rows

Update = Callable[[Rows, bool], Tensor | None]
_CPU_MEMORY = 2**29
_CARD_SHARE = 0.45  # of a card's memory, for activations; the rest holds weights, Adam and data


def prepare(wanted: str, threads: int) -> torch.device:
    """Set this process up for training on "cpu", "cuda" or "auto", and return the device."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # vanishing values would otherwise slow a step tenfold
    _keep_freed_memory()
    if wanted != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if wanted == "cuda":
        raise WidthlabError("This job needs a GPU, but torch finds none on its machine.")
    return torch.device("cpu")


def name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def memory_budget(device: torch.device) -> int:
    """Bytes for one pass. It ignores what is free now, so that a rerun splits batches alike."""
    if device.type == "cuda":
        return int(_CARD_SHARE * torch.cuda.get_device_properties(device).total_memory)
    return _CPU_MEMORY


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.fp32_precision = "tf32" if allowed else "ieee"
    torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]


class Replay:
    """An update that is captured as a CUDA graph at its first call, and replayed from then on."""

    def __init__(self, update: Update, state: list[Tensor]) -> None:
        self.update, self.state = update, state
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, rows: Rows, measure: bool) -> Tensor | None:
        if self.graph is None:
            self.rows = rows.clone() if isinstance(rows, Tensor) else rows
            self.graph = self._capture()
        if isinstance(self.rows, Tensor) and isinstance(rows, Tensor):
            self.rows.copy_(rows)
        self.graph.replay()
        return self.loss

    def _capture(self) -> torch.cuda.CUDAGraph:
        # Libraries allocate at their first use, which a capture forbids: rehearse, then undo.
        before = [tensor.clone() for tensor in self.state]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self.update(self.rows, True)
        torch.cuda.current_stream().wait_stream(side)
        for tensor in reversed(self.state):
            tensor.copy_(before.pop())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.loss = self.update(self.rows, True)
        return graph


def _keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, to be paged in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)

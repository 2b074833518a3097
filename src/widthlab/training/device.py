"""The device of a training job, and the set-up of its process."""

import ctypes
import platform

import torch

from widthlab.errors import WidthlabError


def prepare(wanted: str, threads: int) -> torch.device:
    """Set this process up for training on "cpu" or "cuda", and return the device."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # vanishing values would otherwise slow a step tenfold
    _keep_freed_memory()
    if wanted == "cuda" and not torch.cuda.is_available():
        raise WidthlabError("This job needs a GPU, but torch finds none on its machine.")
    return torch.device(wanted)


def name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def _keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, to be paged in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)

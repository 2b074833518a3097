"""Two independent chains of small kernels, which a GPU can run at the same time."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch

First = TypeVar("First")
Second = TypeVar("Second")


def side_by_side(
    first: Callable[[], First], second: Callable[[], Second], device: torch.device
) -> tuple[First, Second]:
    """Both results. A CUDA graph keeps the two branches.

    Neither stream reuses the other's memory too early: the side stream only ever starts after all
    earlier work, and all later work waits for it.
    """
    if device.type != "cuda":
        return first(), second()
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        result = first()
    results = result, second()
    main.wait_stream(side)
    return results


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    # torch deals streams from a pool for each priority, so this is never one that captures.
    return torch.cuda.Stream(device, priority=-1)

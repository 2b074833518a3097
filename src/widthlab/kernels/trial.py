"""The child process that checks a fused layer against torch's, and times both.

It reads a `Request`, and answers each entry with a line: its seconds, or null if it failed.
"""

import faulthandler
import json
import os
import pkgutil
import sys
import timeit
import traceback
from collections.abc import Callable
from functools import partial

import torch
from pydantic import BaseModel
from torch import Tensor

from widthlab.kernels import scope
from widthlab.kernels.half_layer import HalfLayer, Operands, torch_layer
from widthlab.kernels.tilings import Shape, Tiling

Entry = tuple[Shape, Tiling | None]
"""No tiling stands for torch's layer."""
_TOLERANCE = 2**-8  # of the largest value: the two round at different places


class Request(BaseModel):
    layer: str
    """`module:function`"""
    device: str
    lines: int
    patience: float
    """The seconds after which an entry counts as hung."""
    entries: list[Entry]


def made_up(shape: Shape, lines: int, device: torch.device) -> Operands:
    """Operands under which every term of the layer is about as large as any other."""
    generator = torch.Generator(device).manual_seed(0)

    def random(*size: int, terms: int = 1) -> Tensor:
        values = torch.randn(size, generator=generator, device=device, dtype=torch.float16)
        return values.mul_(terms**-0.5)

    points, inner, channels, waves, activation, backward, mixes, transforms = shape
    weight = random(inner, channels, terms=inner)
    return Operands(
        h=random(lines, points, inner),
        weight=weight if backward else weight.t().contiguous().t(),
        inverse=random(points, waves, terms=waves),
        mixed=random(lines, waves, channels) if mixes else None,
        forward=random(points, waves) if transforms else None,
        activation=activation,
        bias=None if backward else random(channels),
        kept=random(lines, points, channels) if backward else None,
    )


def agrees(layer: HalfLayer, operands: Operands) -> bool:
    """Whether every value is torch's but for rounding, and comes out the same a second time."""
    found = layer(operands)
    for part in range(len(found)):  # one at a time, to hold little memory
        if (expected := torch_layer(operands)[part]) is None:
            continue
        allowed, values = _TOLERANCE * torch.linalg.vector_norm(expected, torch.inf), found[part]
        if values is None or not expected.sub_(values).abs_().max() <= allowed:
            return False
    pairs = zip(found, layer(operands), strict=True)
    return all(a is b or (a is not None and b is not None and torch.equal(a, b)) for a, b in pairs)


def _seconds(action: Callable[[], object], device: torch.device) -> float:
    if device.type != "cuda":
        return min(timeit.repeat(action, number=1, repeat=2))
    from triton.testing import do_bench_cudagraph  # a step is a graph too: launches cost nothing

    return 1e-3 * do_bench_cudagraph(action, rep=5, return_mode="median")


def _tried(request: Request, shape: Shape, tiling: Tiling | None) -> float | None:
    device = torch.device(request.device)
    operands = made_up(shape, request.lines, device)
    if tiling is None:
        return _seconds(partial(torch_layer, operands), device)
    try:
        layer = partial(pkgutil.resolve_name(request.layer), tiling=tiling)
        return _seconds(partial(layer, operands), device) if agrees(layer, operands) else None
    except Exception:  # it does not compile, or does not fit this GPU
        traceback.print_exc()
        if device.type == "cuda":
            torch.cuda.synchronize()  # after an illegal access this raises, and ends the process
        return None


def main() -> None:
    request = Request.model_validate_json(sys.stdin.read())
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a compiler prints is no answer
    with scope.fast(torch.device(request.device), "fp16"):
        for entry in request.entries:
            faulthandler.dump_traceback_later(request.patience, exit=True)
            print(json.dumps(_tried(request, *entry)), file=answers)


if __name__ == "__main__":
    main()

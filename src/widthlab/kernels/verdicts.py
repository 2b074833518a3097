"""Where the fused layer may run: only for a shape and a tiling that passed a trial on this GPU.

A miscompiled kernel can end its process or never return, so the trial has a process of its own.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, ValidationError

from widthlab import store
from widthlab.cache import cache_folder
from widthlab.engine import locks
from widthlab.engine.fingerprint import code_digest, digest
from widthlab.kernels import trial
from widthlab.kernels.half_layer import Operands, Results, torch_layer
from widthlab.kernels.tilings import Shape, Tiling

LAYER = "widthlab.kernels.triton_layer:triton_layer"
PATIENCE = 60.0
_FROM_OUTSIDE = {-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL}


class Verdict(BaseModel):
    """The seconds of each entry of a trial; None where it was wrong, crashed or hung."""

    seconds: list[tuple[Shape, Tiling | None, float | None]]
    format_version: Literal[1] = 1


class ChosenLayer:
    """The fused layer for the shapes that have a tiling, and torch's for the others."""

    def __init__(self) -> None:
        self.tilings: dict[Shape, Tiling] = {}
        self.lines: dict[Shape, int] = {}
        """The shapes that it has met, each with its last number of lines."""

    def __call__(self, operands: Operands) -> Results:
        self.lines[shape := Shape.of(operands)] = len(operands.h)
        if shape not in self.tilings:
            return torch_layer(operands)
        from widthlab.kernels.triton_layer import triton_layer

        return triton_layer(operands, self.tilings[shape])

    def choose(
        self, device: torch.device, earlier: Mapping[str, Sequence[int]] | None
    ) -> dict[str, list[int]]:
        """Take the fastest sound way for each shape met, or the `earlier` one if it is sound."""
        self.tilings = {}
        if earlier == {} or not (machine := _machine(device)):
            return {}
        seconds = _verdict(list(self.lines), max(self.lines.values()), device, machine).seconds
        for shape in self.lines:
            sound = {way: time for of, way, time in seconds if of == shape and time is not None}
            if earlier is None:
                tiling = min(sound, key=sound.__getitem__, default=None)
            else:
                tiling = Tiling(*earlier[shape.label]) if shape.label in earlier else None
            if tiling and tiling in sound:
                self.tilings[shape] = tiling
        return {shape.label: list(tiling) for shape, tiling in self.tilings.items()}


def _machine(device: torch.device) -> list[str]:
    """What a verdict holds for; empty where Triton cannot run."""
    if device.type != "cuda" or not find_spec("triton"):
        return []
    import triton

    name = torch.cuda.get_device_name(device)
    return [name, torch.__version__, str(torch.version.cuda), triton.__version__]


def _verdict(shapes: list[Shape], lines: int, device: torch.device, machine: list[str]) -> Verdict:
    key = digest(machine, shapes, lines, LAYER, code_digest(__name__))
    path = cache_folder() / "verdicts" / f"{key}.json"
    with locks.first_free([path.with_suffix(".lock")]):  # runs that start together choose alike
        with suppress(FileNotFoundError, ValidationError):
            return Verdict.model_validate_json(path.read_bytes())
        log = path.with_suffix(".log")
        print(f"Trying the fused layer on {machine[0]}; its messages go to {log}.")
        torch.cuda.empty_cache()  # the child needs the room
        entries = [(shape, way) for shape in shapes for way in (None, *shape.tilings())]
        request = trial.Request(
            layer=LAYER, device=str(device), lines=lines, patience=PATIENCE, entries=entries
        )
        if (seconds := _tried(request, log)) is None:
            print("The trial could not be held, so this run takes torch's kernels.")
            return Verdict(seconds=[])
        verdict = Verdict(seconds=[(*e, time) for e, time in zip(entries, seconds, strict=True)])
        store.write_text(verdict.model_dump_json(), path)
        return verdict


def _tried(request: trial.Request, log: Path) -> list[float | None] | None:
    """Each entry's seconds, or None if the trial failed through no fault of the fused layer."""
    seconds: list[float | None] = []
    while left := request.entries[len(seconds) :]:
        with log.open("a") as messages:
            try:
                child = subprocess.run(
                    [sys.executable, "-P", "-m", trial.__name__],
                    input=request.model_copy(update={"entries": left}).model_dump_json(),
                    stdout=subprocess.PIPE,
                    stderr=messages,
                    text=True,
                    timeout=120 + request.patience * len(left),  # it has a watchdog of its own
                )
            except subprocess.TimeoutExpired:
                return None
        seconds += map(json.loads, answers := child.stdout.splitlines())
        if len(answers) < len(left):
            if child.returncode in _FROM_OUTSIDE or left[len(answers)][1] is None:
                return None
            seconds.append(None)  # the next child goes on after the entry that ended this one
    return seconds

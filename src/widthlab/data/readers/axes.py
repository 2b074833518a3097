"""Which axis of an array is which: list every reading, then strike out those that do not fit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import TypeVar

import numpy as np

from widthlab.data.readers.grids import Grid
from widthlab.data.readers.stored import Stored
from widthlab.errors import WidthlabError

T = TypeVar("T")
Axes = tuple[str, ...]
Reading = tuple[Axes, Axes]

MOST_CHANNELS = 4
"""An axis that is no longer than this, and that nothing else explains, holds channels."""
CLEARLY_ROUGHER = 2.0
AXIS_NAMES = {
    "sample": r"(n_?)?(sample|batch|case|function|member|run|sim|simulation|reali[sz]ation)s?",
    "t": r"n?_?(t|time|step)s?",
    "x": r"n?_?x(_in|_out)?|lon|longitude",
    "y": r"n?_?y(_in|_out)?|lat|latitude",
    "channel": r"(input_|output_)?(channel|component|variable|field)s?",
}


class AmbiguousAxes(WidthlabError):
    """More than one reading fits. `likeliest` is the one that the message offers."""

    likeliest: Reading


@dataclass(frozen=True)
class Evidence:
    """What is known of the input or the output array, which has no axes of length one."""

    array: Stored
    grid: Grid
    declared: Axes | None
    test: Stored | None
    roles: Axes
    samples_first: bool

    def __str__(self) -> str:
        lengths = " and ".join(f"{size} for {axis}" for axis, size in self.grid.lengths.items())
        facts = [
            str(self.array),
            f"whose grid has {lengths}" if lengths else "",
            f"tested on {self.test}" if self.test else "",
            f"with axes {_listed(self.declared)}" if self.declared else "",
        ]
        return ", ".join(filter(None, facts))

    @cached_property
    def readings(self) -> list[Axes]:
        """Those that this array's own keys, grid and names allow."""
        listed = [self.declared] if self.declared else permutations(self.roles, self.array.ndim)
        fitting = [axes for axes in listed if self.fits(axes)]
        fitting = _best(fitting, lambda axes: self.samples_first and axes[0] != "sample")
        return _best(_best(fitting, self._misnamed), self._short_non_channels)

    @property
    def sample_axes(self) -> set[int]:
        return {axes.index("sample") for axes in self.readings}

    def sizes(self, axes: Axes, array: Stored | None = None) -> dict[str, int]:
        return dict(zip(axes, (array or self.array).shape, strict=True))

    def space(self, axes: Axes) -> list[int]:
        lengths = self.sizes(axes) | {axis: len(at) for axis, at in self.grid.lines.items()}
        return [lengths[axis] for axis in "xy" if axis in lengths]

    def fits_test(self, axes: Axes) -> bool:
        return self.test is None or (
            self.test.ndim == len(axes)
            and self.sizes(axes, self.test) | {"sample": 0} == self.sizes(axes) | {"sample": 0}
        )

    def vote(self, axis: int) -> int:
        """1 if the values say that `axis` counts functions, -1 if they deny it, else 0.

        Neighbouring points of a function are alike, and neighbouring functions are not.
        """
        rivals = [self._roughness[other] for other in self.sample_axes - {axis}]
        if not rivals:
            return 0
        own, rival = self._roughness[axis], max(rivals)
        return int(own > CLEARLY_ROUGHER * rival) - int(rival > CLEARLY_ROUGHER * own)

    @cached_property
    def _roughness(self) -> list[float]:
        half = 32 if self.array.ndim < 4 else 8
        middle = self.array[
            tuple(slice(max(n // 2 - half, 0), n // 2 + half) for n in self.array.shape)
        ]
        with np.errstate(all="ignore"):
            bends = [np.diff(middle.astype(float), 2, axis) ** 2 for axis in range(middle.ndim)]
        return [bend[np.isfinite(bend)].sum() / max(bend.size, 1) for bend in bends]

    def fits(self, axes: Axes) -> bool:
        if len(axes) != self.array.ndim or not {"sample", "x"} <= set(axes) <= set(self.roles):
            return False
        lengths = self.grid.lengths
        # A grid gives all of space, and a flattened one may give time too.
        spare = {"y", *self.grid.flattened} - set(lengths) if "x" in lengths else set()
        if self.grid.locations is not None:
            spare.add("t")
        return lengths.items() <= self.sizes(axes).items() and not spare & set(axes)

    def _misnamed(self, axes: Axes) -> int:
        # A name may lose its role, as when time is a function's only axis, but not to `sample`.
        return sum(
            1 + ("sample" in {axis, role})
            for axis, dim in zip(axes, self.array.dims, strict=False)
            for role, pattern in AXIS_NAMES.items()
            if role != axis and re.fullmatch(pattern, dim, re.IGNORECASE)
        )

    def _short_non_channels(self, axes: Axes) -> int:
        return sum(n <= MOST_CHANNELS and axis != "channel" for axis, n in self.sizes(axes).items())


def settle(inputs: Evidence, outputs: Evidence, readings: Iterable[Reading]) -> Reading:
    """The one of `readings` that the evidence leaves."""
    fitting = [r for r in readings if inputs.fits_test(r[0]) and outputs.fits_test(r[1])]
    if not fitting:
        raise WidthlabError(
            f"The input {inputs}, and the output {outputs}, do not fit together. Both need the "
            "same number of functions, one or two space axes that match any grid, and in a test "
            "set the same shape per function. Only outputs have times."
        )
    ends = _sample_axes(inputs, outputs, {_ends(reading) for reading in fitting})
    if ends:
        fitting = [reading for reading in fitting if _ends(reading) == ends]
    else:
        fitting = _best(fitting, lambda r: -inputs.vote(_ends(r)[0]) - outputs.vote(_ends(r)[1]))
    fitting = _best(fitting, lambda reading: _oddities(inputs, outputs, reading))
    fitting = _best(fitting, lambda reading: _out_of_order(inputs, reading[0]))
    fitting = _best(fitting, lambda reading: _out_of_order(outputs, reading[1]))
    if ends and len(fitting) == 1:
        return fitting[0]
    first, second = fitting[0]
    error = AmbiguousAxes(
        f"Cannot tell which axis is which in the input {inputs}, and the output {outputs}. "
        f"Set the axes in their stored order, for instance input_axes: {_listed(first)} and "
        f"output_axes: {_listed(second)}."
    )
    error.likeliest = fitting[0]
    raise error


def _sample_axes(
    inputs: Evidence, outputs: Evidence, options: set[tuple[int, int]]
) -> tuple[int, int] | None:
    """The axes that count functions. A convention holds only if the values do not deny it."""
    anchored = len(inputs.sample_axes) == 1 or len(outputs.sample_axes) == 1
    first, last = (0, 0), (inputs.array.ndim - 1, outputs.array.ndim - 1)
    if options == {first}:
        return first
    if len(options) == 1:
        (choice,) = options
        if anchored:
            return choice
    elif first in options or (anchored and last in options):
        choice = first if first in options else last
    else:
        return None
    votes = [inputs.vote(choice[0]), outputs.vote(choice[1])]
    return choice if -1 not in votes and (anchored or 1 in votes) else None


def _oddities(inputs: Evidence, outputs: Evidence, reading: Reading) -> int:
    source, target = inputs.space(reading[0]), outputs.space(reading[1])
    channels = [
        side.sizes(axes).get("channel", 0)
        for side, axes in zip((inputs, outputs), reading, strict=True)
    ]
    return (
        (source != target) + (len(source) > len(target)) + sum(n > MOST_CHANNELS for n in channels)
    )


def _out_of_order(side: Evidence, axes: Axes) -> bool:
    return "y" in axes and (axes.index("y") < axes.index("x")) != side.grid.y_first


def _ends(reading: Reading) -> tuple[int, int]:
    return reading[0].index("sample"), reading[1].index("sample")


def _best(options: list[T], cost: Callable[[T], int]) -> list[T]:
    least = min(map(cost, options), default=0)
    return [option for option in options if cost(option) == least]


def _listed(axes: Axes) -> str:
    return f"[{', '.join(axes)}]"

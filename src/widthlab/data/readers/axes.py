"""Which axis of an array is which: list every reading, strike out what does not fit, or ask.

A few conventions choose among the readings that fit. The values never choose one: they only
turn a convention that they speak against into a question.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from itertools import combinations, permutations
from math import prod
from typing import TypeVar

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.grids import Coordinates, same_points
from widthlab.data.readers.stored import Stored
from widthlab.data.stored_layout import ORDER, SPACE
from widthlab.errors import WidthlabError

T = TypeVar("T")
Axes = tuple[str, ...]
Reading = tuple[Axes, Axes]

MOST_CHANNELS = 4
"""An axis that is no longer than this, and that nothing else explains, holds channels."""
CLEARLY_ROUGHER = 2.0
MOST_OFFERED = 6
AXIS_NAMES = {
    "sample": r"(n_?)?(sample|batch|case|function|member|run|sim|simulation|reali[sz]ation)s?",
    "t": r"n?_?(t|time|step)s?",
    "x": r"n?_?x(_in|_out)?|lon|longitude",
    "y": r"n?_?y(_in|_out)?|lat|latitude",
    "z": r"n?_?z(_in|_out)?",
    "channel": r"(input_|output_)?(channel|component|variable|field|param|parameter)s?",
}


class Origin(Enum):
    """Who wrote the keys, and so what they vouch for."""

    PROPOSAL = auto()
    USER = auto()
    """Who lists two equal vectors as [x, y] means them in stored order."""
    GENERATOR = auto()
    """Its first axis counts functions."""


class AmbiguousAxes(WidthlabError):
    """The evidence settles on no reading. `readings` are those that the message offers."""

    readings: list[Reading]


@dataclass(frozen=True)
class Side:
    """What is known of the input or the output array, which has no axes of length one."""

    array: Stored
    grid: Coordinates
    declared: Axes | None
    test: Stored | None
    is_output: bool
    origin: Origin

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
        listed = [self.declared] if self.declared else permutations(ORDER, self.array.ndim)
        return _best(
            [axes for axes in listed if self.fits(axes)],
            lambda axes: self.origin is Origin.GENERATOR and axes[0] != "sample",
            self._misnamed,
            lambda axes: sum(n <= MOST_CHANNELS for n in self._but_channels(axes)),
            lambda axes: bool(self.grid.order) and _space_order(axes) != self.grid.order,
        )

    @property
    def sample_axes(self) -> set[int]:
        return {axes.index("sample") for axes in self.readings}

    def sizes(self, axes: Axes, array: Stored | None = None) -> dict[str, int]:
        return dict(zip(axes, (array or self.array).shape, strict=True))

    def space(self, axes: Axes) -> list[int]:
        lengths = self.sizes(axes) | {axis: len(at) for axis, at in self.grid.lines.items()}
        return [lengths[axis] for axis in SPACE if axis in lengths]

    def fits(self, axes: Axes) -> bool:
        space, lengths = sorted(_space_order(axes)), self.grid.lengths
        if len(axes) != self.array.ndim or "sample" not in axes:
            return False
        if space != list(SPACE[: len(space)]) or (not space if self.is_output else "t" in axes):
            return False
        # A grid gives all of space, and a flattened one may give time too.
        spare = {*SPACE, *self.grid.flattened} - set(lengths) if "x" in lengths else set()
        return lengths.items() <= self.sizes(axes).items() and not spare & set(axes)

    def fits_test(self, axes: Axes) -> bool:
        return self.test is None or (
            self.test.ndim == len(axes)
            and self.sizes(axes, self.test) | {"sample": 0} == self.sizes(axes) | {"sample": 0}
        )

    def unlabelled(self, axes: Axes) -> list[str]:
        """The long axes in time and space to which no key, grid or name gives a role."""
        dims = dict(zip(axes, self.array.dims, strict=False))
        return [
            axis
            for axis, size in self.sizes(axes).items()
            if axis not in {"sample", "channel", *self.grid.lengths, *(self.declared or ())}
            and size > MOST_CHANNELS
            and dims.get(axis) not in self.array.coordinates
            and not role_of(dims.get(axis, ""))
        ]

    def out_of_order(self, axes: Axes) -> int:
        """How many pairs of space axes are reversed, among those that only their order names."""
        lines = self.grid.lines
        return sum(
            first > second
            for first, second in combinations(_space_order(axes), 2)
            if first not in lines
            or (self.origin is not Origin.PROPOSAL and same_points(lines[first], lines[second]))
        )

    def vote(self, axis: int) -> int:
        """1 if the values say that `axis` counts functions, -1 if they deny it, else 0.

        Neighbouring points of a function are alike, and neighbouring functions are not.
        """
        rivals = self.sample_axes - {axis}
        if not rivals:
            return 0
        own, rival = self._roughness(axis, 2), max(self._roughness(other, 2) for other in rivals)
        # A short, smooth axis may be the grid of a finer sweep over a parameter.
        plausible = self.array.shape[axis] == max(self.array.shape) or self.is_unordered(axis)
        # On unordered nodes, every axis is rough.
        plausible = plausible and not all(map(self.is_unordered, rivals))
        return int(own > CLEARLY_ROUGHER * rival and plausible) - (rival > CLEARLY_ROUGHER * own)

    def is_unordered(self, axis: int) -> bool:
        """Whether neighbours along `axis` have a correlation below one half."""
        with np.errstate(all="ignore"):
            centred = self._middle - np.ma.masked_invalid(self._middle).mean(axis, keepdims=True)
            return self._roughness(axis, 1) > _mean_square(np.ma.filled(centred, np.nan))

    def _roughness(self, axis: int, order: int) -> float:
        with np.errstate(all="ignore"):
            return _mean_square(np.diff(self._middle, order, axis))

    @cached_property
    def _middle(self) -> Shaped[np.ndarray, "..."]:
        half = 32 if self.array.ndim < 4 else 8
        middle = tuple(slice(max(n // 2 - half, 0), n // 2 + half) for n in self.array.shape)
        return self.array[middle] * np.float64(1)

    def _misnamed(self, axes: Axes) -> int:
        # A name may lose its role, as when time is a function's only axis, but not to `sample`.
        roles = zip(axes, map(role_of, self.array.dims), strict=False)
        return sum(1 + ("sample" in pair) for pair in roles if pair[1] not in ("", pair[0]))

    def _but_channels(self, axes: Axes) -> list[int]:
        return [size for axis, size in self.sizes(axes).items() if axis != "channel"]


def settle(inputs: Side, outputs: Side, readings: Iterable[Reading]) -> Reading:
    """The one of `readings` that the evidence leaves."""
    fitting = [r for r in readings if inputs.fits_test(r[0]) and outputs.fits_test(r[1])]
    if not fitting:
        raise WidthlabError(
            f"The input {inputs}, and the output {outputs}, do not fit together. Both need the "
            "same number of functions, at most three space axes that match any grid, and in a "
            "test set the same shape per function. Only outputs have times."
        )
    fitting = _best(fitting, partial(_renamed, inputs, outputs))
    ends = _sample_axes(inputs, outputs, {_ends(reading) for reading in fitting})
    fitting = [reading for reading in fitting if ends in (None, _ends(reading))]
    # Readings that differ only in what they call x, y and z are one reading.
    alike: dict[tuple[Axes, ...], list[Reading]] = {}
    for reading in fitting:
        key = tuple(tuple("x" if axis in SPACE else axis for axis in axes) for axes in reading)
        alike.setdefault(key, []).append(reading)
    orders = (
        lambda r: inputs.space(r[0]) != outputs.space(r[1]),
        lambda r: _space_order(r[0]) != _space_order(r[1]),
        lambda r: inputs.out_of_order(r[0]),
        lambda r: outputs.out_of_order(r[1]),
    )
    distinct = [reading for group in alike.values() for reading in _best(group, *orders)]
    oddness = partial(_oddness, inputs, outputs)
    usual = _best(distinct, oddness)
    if ends and len(usual) == 1 and (len(distinct) == 1 or not _doubtful(inputs, outputs, *usual)):
        return usual[0]
    if not ends:
        places = {_ends(reading): None for reading in distinct}
        distinct = [
            r for at in places for r in _best([r for r in distinct if _ends(r) == at], oddness)
        ]
    elif len(usual) > 1:
        distinct = usual
    distinct.sort(key=lambda r: (oddness(r)[1], oddness(r)))
    distinct.sort(key=lambda r: -inputs.vote(_ends(r)[0]) - outputs.vote(_ends(r)[1]))
    offered = distinct[:MOST_OFFERED]
    keys = [f"input_axes: {_listed(a)} and output_axes: {_listed(b)}" for a, b in offered]
    error = AmbiguousAxes(
        f"Cannot tell which axis is which in the input {inputs}, and the output {outputs}. "
        f"Set the axes in their stored order, for instance {'; or '.join(keys[:3])}."
    )
    error.readings = offered
    raise error


def _sample_axes(
    inputs: Side, outputs: Side, options: set[tuple[int, int]]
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


def _oddness(inputs: Side, outputs: Side, reading: Reading) -> tuple[int, bool, bool]:
    """Usually channels are few, and the output is on the input's grid or has its dimensions."""
    source, target = inputs.space(reading[0]), outputs.space(reading[1])
    sizes = inputs.sizes(reading[0]), outputs.sizes(reading[1])
    many = sum(side.get("channel", 0) > MOST_CHANNELS for side in sizes)
    return many, source != target, len(source) != len(target)


def _doubtful(inputs: Side, outputs: Side, reading: Reading) -> bool:
    """Whether an axis that the usual reading takes for time or space may well be something else."""
    source, target = inputs.space(reading[0]), outputs.space(reading[1])
    if "t" in outputs.unlabelled(reading[1]) and _oddness(inputs, outputs, reading)[0]:
        return True
    uneven = []
    for side, axes in zip((inputs, outputs), reading, strict=True):
        space = [axis for axis in side.unlabelled(axes) if axis != "t"]
        unordered = {axis for axis in side.unlabelled(axes) if side.is_unordered(axes.index(axis))}
        numbers = not side.is_output and len(source) == 1 and source[0] < prod(target)
        if "t" in unordered or (numbers and unordered and source != target[:1]):
            return True
        lengths = {side.sizes(axes)[axis] for axis in space}
        shares = source != target and bool(set(source) & set(target))
        uneven.append(len(lengths) > 1 and (len(space) == 3 or bool(unordered) or shares))
    return all(uneven) if source == target else any(uneven)


def _renamed(inputs: Side, outputs: Side, reading: Reading) -> int:
    """How many dimensions of one name have two roles."""
    roles = dict(zip(inputs.array.dims, reading[0], strict=False))
    pairs = zip(outputs.array.dims, reading[1], strict=False)
    return sum(roles.get(dim, axis) != axis for dim, axis in pairs if dim)


def role_of(dim: str) -> str:
    return next((role for role, names in AXIS_NAMES.items() if re.fullmatch(names, dim, re.I)), "")


def _space_order(axes: Axes) -> Axes:
    return tuple(axis for axis in axes if axis in SPACE)


def _mean_square(values: Shaped[np.ndarray, "..."]) -> float:
    finite = np.abs(values[np.isfinite(values)])
    return float(np.sum(finite**2) / max(finite.size, 1))


def _ends(reading: Reading) -> tuple[int, int]:
    return reading[0].index("sample"), reading[1].index("sample")


def _best(options: list[T], *costs: Callable[[T], object]) -> list[T]:
    """The options with the least first cost, then the least second cost, and so on."""
    scores = [tuple(cost(option) for cost in costs) for option in options]
    least = min(scores, default=())
    return [option for option, score in zip(options, scores, strict=True) if score == least]


def _listed(axes: Axes) -> str:
    return f"[{', '.join(axes)}]"

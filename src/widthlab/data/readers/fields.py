"""A stored array with known axes, read in the layout's order on ascending, subsampled grids."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
from jaxtyping import Float, Float32, Int, Shaped

from widthlab.data.readers.axes import Axes
from widthlab.data.readers.grids import Grid
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.stored import BLOCK_VALUES, Stored
from widthlab.data.splits import Rows
from widthlab.errors import WidthlabError

ORDER = ("sample", "t", "x", "y", "channel")


@dataclass(frozen=True)
class Field:
    array: Stored
    axes: Axes
    picks: dict[str, Int[np.ndarray, "..."]]
    """The positions to keep along each stored grid axis. A table unflattens its axis."""
    lines: dict[str, Float[np.ndarray, " n"]]
    """The coordinates of what is kept."""
    line_attrs: dict[str, dict[str, str]] = field(default_factory=dict)

    def size(self, axis: str) -> int:
        return self.array.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def space(self) -> tuple[int, ...]:
        return tuple(len(at) for axis, at in self.lines.items() if axis != "t")

    def read(self, rows: Rows) -> Float32[np.ndarray, "sample ..."]:
        """Rows that lie close together are read as one slice, with those between them."""
        at_once = max(1, BLOCK_VALUES * self.size("sample") // prod(self.array.shape))
        blocks = np.split(rows, np.flatnonzero(np.diff(rows // at_once)) + 1)
        spans = [_span(block) for block in blocks]
        return np.concatenate(
            [
                self._read_slice(span)[(block - span.start) // span.step]
                for block, span in zip(blocks, spans, strict=True)
            ]
        )

    def _read_slice(self, rows: slice) -> Float32[np.ndarray, "sample ..."]:
        spans = {axis: _span(pick) for axis, pick in self.picks.items()} | {"sample": rows}
        values = single(self.array[tuple(spans.get(axis, slice(None)) for axis in self.axes)])
        order = [axis for axis in ORDER if axis in self.axes]
        values = values.transpose([self.axes.index(axis) for axis in order])
        for position, axis in reversed(list(enumerate(order))):
            if axis in self.picks:
                within = (self.picks[axis] - spans[axis].start) // spans[axis].step
                if not np.array_equal(within, np.arange(values.shape[position])):
                    values = values.take(within, axis=position)
        return values

    def without_first_time(self) -> "Field":
        picks, lines = {"t": self.picks["t"][1:]}, {"t": self.lines["t"][1:]}
        return replace(self, picks=self.picks | picks, lines=self.lines | lines)


def on_grid(array: Stored, axes: Axes, grid: Grid, settings: DataFile) -> Field:
    """An axis that `grid` leaves out is evenly spaced on [0, 1]."""
    even = {axis: np.linspace(0, 1, size) for axis, size in zip(axes, array.shape, strict=True)}
    known = even | grid.lines
    stored = {axis: known[axis] for axis in "txy" if axis in known}
    stride = settings.stride if grid.locations is None else 1
    strides = {"t": settings.time_stride, "x": stride, "y": stride}
    picks = {axis: np.argsort(at)[:: strides[axis]] for axis, at in stored.items()}
    lines = {axis: stored[axis][pick] for axis, pick in picks.items()}
    for axis, at in lines.items():
        if len(at) < 2:
            raise WidthlabError(
                f"{'time_stride' if axis == 't' else 'stride'} is {strides[axis]}, which leaves "
                f"one of the {len(stored[axis])} points along {axis} of {array}."
            )
    if grid.table is not None:
        picks["x"] = grid.table[np.ix_(*(picks.pop(axis) for axis in grid.flattened))]
    return Field(array, axes, picks, lines, grid.attrs)


def single(values: Shaped[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape"]:
    # What overflows becomes infinite, which the data check reports.
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _span(positions: Int[np.ndarray, "..."]) -> slice:
    """The sparsest slice that covers the positions."""
    first = int(positions.min())
    step = int(np.gcd.reduce(positions.ravel() - first))
    return slice(first, int(positions.max()) + 1, max(step, 1))

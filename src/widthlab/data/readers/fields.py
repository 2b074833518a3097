"""A stored array with known axes, read in the layout's order on ascending, subsampled grids."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from jaxtyping import Float, Int, Shaped

from widthlab.data.readers.axes import Axes
from widthlab.data.readers.grids import Coordinates
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.stored import BLOCK_VALUES, Stored
from widthlab.data.splits import Rows
from widthlab.data.stored_layout import ORDER, StoredLayout
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Field:
    array: Stored
    """Without its axes of length one."""
    layout: StoredLayout
    lines: dict[str, Float[np.ndarray, " n"]]
    """The coordinates of what is kept."""
    given: Coordinates
    """What the file says of them."""

    @property
    def axes(self) -> Axes:
        return tuple(filter(None, self.layout.axes))

    def size(self, axis: str) -> int:
        return self.array.shape[self.axes.index(axis)] if axis in self.axes else 1

    def labels(self, axis: str) -> list[str]:
        return list(self.array.labels_along(self.axes.index(axis))) if axis in self.axes else []

    @property
    def space(self) -> tuple[int, ...]:
        return tuple(len(at) for axis, at in self.lines.items() if axis != "t")

    @property
    def channels(self) -> int:
        return self.size("channel") * (1 + self.layout.is_complex)

    @property
    def channel_names(self) -> list[str]:
        """Empty where the file has none."""
        names = self.labels("channel")
        if not self.layout.is_complex:
            return names if len(set(names)) == len(names) else []
        names = names or list(map(str, range(self.size("channel"))))
        parts = ("real", "imaginary")
        return [f"{name} {part}" if len(names) > 1 else part for name in names for part in parts]

    def read(self, rows: Rows) -> Float[np.ndarray, "sample ..."]:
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

    def _read_slice(self, rows: slice) -> Float[np.ndarray, "sample ..."]:
        spans, coordinates = {"sample": rows}, dict(self.layout.coordinates)
        for axis in set(self.lines).difference(self.given.flattened):
            spans[axis] = _span(np.flatnonzero(np.isin(coordinates[axis], self.lines[axis])))
            coordinates[axis] = coordinates[axis][spans[axis]]
        part = replace(self.layout, axes=self.axes, coordinates=coordinates)
        values = part.to_standard(self.array[tuple(spans.get(a, slice(None)) for a in self.axes)])
        for position, (axis, at) in enumerate(part.grid.items(), 1):
            if len(at) > len(self.lines[axis]):
                values = values.take(np.searchsorted(at, self.lines[axis]), position)
        return floats(values)

    def without_first_time(self) -> "Field":
        """The later states of a trajectory."""
        return replace(self, lines=self.lines | {"t": self.lines["t"][1:]})


def on_grid(array: Stored, axes: Axes, grid: Coordinates, settings: DataFile) -> Field:
    """An axis that `grid` leaves out is evenly spaced on [0, 1]. `axes` are as in the layout."""
    sizes = {"x": 1} | dict(zip(filter(None, axes), array.shape, strict=True))
    known = {axis: np.linspace(0, 1, size) for axis, size in sizes.items()} | grid.lines
    stored = {axis: known[axis] for axis in ORDER[1:-1] if axis in known}
    layout = StoredLayout(axes, stored, grid.table, grid.locations, array.is_complex)
    lines = {}
    for axis, at in layout.grid.items():
        key = "time_stride" if axis == "t" else "stride"
        lines[axis] = at[:: getattr(settings, key)]
        if len(lines[axis]) < 2 <= len(at):
            raise WidthlabError(
                f"{key} is {getattr(settings, key)}, which leaves one of the {len(at)} points "
                f"along {axis} of {array}."
            )
    return Field(array, layout, lines, grid)


def at_points(array: Stored, axes: Axes, grid: Coordinates) -> Field:
    """Scattered outputs, which are all kept in their stored order."""
    return Field(array, StoredLayout(axes, {}, None, grid.locations, array.is_complex), {}, grid)


def with_ones(axes: Axes, whole: Stored) -> Axes:
    """The axes of a squeezed array, with "" for each that `whole` has besides."""
    remaining = iter(axes)
    return tuple(next(remaining) if size > 1 else "" for size in whole.shape)


def floats(values: Shaped[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """As float32, unless the stored type holds more."""
    return values.astype("f4" if np.can_cast(values.dtype, "f4") else "f8", copy=False)


def _span(positions: Int[np.ndarray, "..."]) -> slice:
    """The sparsest slice that covers the positions."""
    first = int(positions.min())
    step = int(np.gcd.reduce(positions.ravel() - first))
    return slice(first, int(positions.max()) + 1, max(step, 1))

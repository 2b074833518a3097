"""Coordinates in the forms that people save: vectors, meshgrids and lists of points."""

from dataclasses import dataclass, field
from math import prod

import numpy as np
from jaxtyping import Float, Int, Shaped

from widthlab.data.readers.stored import Stored
from widthlab.errors import WidthlabError

MOST_DIMENSIONS = 4
"""The most coordinates of one listed point."""
MOST_COORDINATES = 2**27


@dataclass(frozen=True)
class Grid:
    """What the coordinate arrays say. Empty without any."""

    lines: dict[str, Float[np.ndarray, " n"]] = field(default_factory=dict)
    """The coordinates along t, x and y, in the order of the data."""
    attrs: dict[str, dict[str, str]] = field(default_factory=dict)
    y_first: bool = False
    """Whether a meshgrid shows that the y axis is stored before the x axis."""
    table: Int[np.ndarray, "..."] | None = None
    """For a tensor grid flattened onto the x axis, the position there of each of its points."""
    locations: Float[np.ndarray, "point axis"] | None = None
    """For points along the x axis that form no tensor grid."""

    @property
    def flattened(self) -> list[str]:
        return [] if self.table is None else list(self.lines)[-self.table.ndim :]

    @property
    def lengths(self) -> dict[str, int]:
        """The axes that the data must have."""
        lengths = {axis: len(at) for axis, at in self.lines.items() if axis not in self.flattened}
        if self.table is not None:
            lengths["x"] = self.table.size
        if self.locations is not None:
            lengths["x"] = len(self.locations)
        return lengths

    def contradicts(self, other: "Grid") -> bool:
        """Whether the two differ in something that both give."""
        pairs = [(self.table, other.table), (self.locations, other.locations)]
        pairs += [(at, other.lines.get(axis)) for axis, at in self.lines.items()]
        return any(a is not None and b is not None and not same_points(a, b) for a, b in pairs)


def same_points(first: Shaped[np.ndarray, "..."], second: Shaped[np.ndarray, "..."]) -> bool:
    """Equal, or one a single-precision copy of the other."""
    tolerance = 2e-7 * np.abs(first).max()
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=tolerance)


def read_grid(space: list[Stored], time: Stored | None = None) -> Grid:
    columns = [coordinates(array) for array in space]
    listed = len(columns) == 1 and columns[0].ndim == 2 and min(columns[0].shape) <= MOST_DIMENSIONS
    if listed:
        columns = list(columns[0].T if len(columns[0]) >= len(columns[0].T) else columns[0])
    elif len(columns) == 1 and columns[0].ndim == 3 and 2 in columns[0].shape[::2]:
        columns = list(np.moveaxis(columns[0], -1 if columns[0].shape[-1] == 2 else 0, 0))
    named = dict(zip("xyzw", columns, strict=False))
    arrays = dict(zip(named, space * MOST_DIMENSIONS, strict=False))
    if time:
        named, arrays = {"t": coordinates(time), **named}, {"t": time, **arrays}
    attrs = {axis: dict(array.attrs) for axis, array in arrays.items()}

    # Coordinates that repeat are columns of a list of points.
    repeating = [
        axis for axis, at in named.items() if at.ndim == 1 and len(np.unique(at)) < len(at)
    ]
    points = {axis: at for axis, at in named.items() if axis != "t" or axis in repeating}
    alike = len({at.shape for at in points.values()}) == 1
    if not (len(points) > 1 and alike and (listed or repeating)):
        points = {}
    lines = {axis: line(at, arrays[axis]) for axis, at in named.items() if axis not in points}
    if not points:
        y_first = "y" in named and named["x"].ndim == 2 and _varies_along(named["x"]) == [1]
        return Grid(lines, attrs, y_first)
    if tensor := _tensor_grid(points):
        return Grid(lines | tensor[0], attrs, table=tensor[1])
    if lines:
        raise WidthlabError(f"The points of {space[0]} form no grid, so they cannot take times.")
    return Grid(locations=np.stack(list(points.values()), axis=-1))


def coordinates(array: Stored) -> Float[np.ndarray, "..."]:
    if prod(array.shape) > MOST_COORDINATES:
        raise WidthlabError(f"{array} is too large for a grid: the limit is {MOST_COORDINATES:,}.")
    values = array[...].astype(np.float64).squeeze()
    if values.size < 2 or not np.isfinite(values).all():
        raise WidthlabError(f"{array} is no grid: that needs two or more values, all finite.")
    return values


def line(values: Float[np.ndarray, "..."], array: Stored) -> Float[np.ndarray, " n"]:
    """The coordinates along the one axis on which `values` vary."""
    varying = _varies_along(values)
    if len(varying) != 1:
        raise WidthlabError(f"{array} is no grid: its values must vary along exactly one axis.")
    along = values[tuple(slice(None) if axis in varying else 0 for axis in range(values.ndim))]
    if len(np.unique(along)) < len(along):
        raise WidthlabError(f"{array} is no grid: it lists a point twice.")
    return along


def _varies_along(values: Float[np.ndarray, "..."]) -> list[int]:
    return [axis for axis in range(values.ndim) if np.ptp(values, axis=axis).any()]


def _tensor_grid(
    points: dict[str, Float[np.ndarray, " point"]],
) -> tuple[dict[str, Float[np.ndarray, " n"]], Int[np.ndarray, "..."]] | None:
    lines, positions = zip(*(np.unique_inverse(at) for at in points.values()), strict=True)
    shape = [len(along) for along in lines]
    if "z" in points or min(shape) < 2 or prod(shape) != len(positions[0]):
        return None
    table = np.full(shape, -1)
    table[positions] = np.arange(table.size)
    return (dict(zip(points, lines, strict=True)), table) if table.min() >= 0 else None

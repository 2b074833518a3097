"""Coordinates in the forms that people save: vectors, meshgrids and lists of points."""

from dataclasses import dataclass, field
from math import prod

import numpy as np
from jaxtyping import Float, Int, Shaped

from widthlab.data.readers.stored import Stored
from widthlab.data.stored_layout import SPACE
from widthlab.errors import WidthlabError

MOST_DIMENSIONS = 4
"""The most coordinates of one listed point."""
MOST_COORDINATES = 2**27


@dataclass(frozen=True)
class Coordinates:
    """What the coordinate arrays say. Empty without any."""

    lines: dict[str, Float[np.ndarray, " n"]] = field(default_factory=dict)
    """The coordinates along t, x, y and z, in the order of the data."""
    attrs: dict[str, dict[str, str]] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    """The stored order of the space axes, where it is known."""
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

    def contradicts(self, other: "Coordinates") -> bool:
        """Whether the two differ in something that both give."""
        pairs = [(self.table, other.table), (self.locations, other.locations)]
        pairs += [(at, other.lines.get(axis)) for axis, at in self.lines.items()]
        return any(a is not None and b is not None and not same_points(a, b) for a, b in pairs)


def same_points(first: Shaped[np.ndarray, "..."], second: Shaped[np.ndarray, "..."]) -> bool:
    """Equal, or one a single-precision copy of the other."""
    tolerance = 2e-7 * np.abs(first).max()
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=tolerance)


def is_monotonic(values: Float[np.ndarray, " n"]) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def read_grid(space: list[Stored], time: Stored | None, functions: Stored) -> Coordinates:
    columns = [coordinates(array) for array in space]
    whole = columns[0] if len(columns) == 1 else np.empty(0)
    listed = whole.ndim == 2 and min(whole.shape) <= MOST_DIMENSIONS
    if listed:
        columns = list(whole.T if len(whole) >= len(whole.T) else whole)
    elif whole.ndim > 2 and (axes := whole.ndim - 1) in (whole.shape[0], whole.shape[-1]):
        columns = list(np.moveaxis(whole, -1 if whole.shape[-1] == axes else 0, 0))
    named = dict(zip("xyzw", columns, strict=False))
    arrays = dict(zip(named, space * MOST_DIMENSIONS, strict=False))
    if time:
        named, arrays = {"t": coordinates(time), **named}, {"t": time, **arrays}
    attrs = {axis: dict(array.attrs) for axis, array in arrays.items()}

    # Vectors are columns of a list of points if they repeat, or go to and fro along one axis.
    vectors = {axis: at for axis, at in named.items() if at.ndim == 1}
    repeating = [axis for axis, at in vectors.items() if len(np.unique(at)) < len(at)]
    points = {axis: at for axis, at in named.items() if axis != "t" or axis in repeating}
    alike = len(points) > 1 and len({at.shape for at in points.values()}) == 1
    one_axis = (
        alike
        and "x" in vectors
        and min(functions.shape.count(len(named["x"])), functions.ndim - 1) < len(points)
        and not all(map(is_monotonic, points.values()))
    )
    if not (alike and (listed or one_axis or set(repeating) & set(points))):
        points = {}
    lines = {axis: line(at, arrays[axis]) for axis, at in named.items() if axis not in points}
    if not points:
        meshed = {_varies_along(at)[0]: axis for axis, at in named.items() if axis in SPACE}
        known = len(meshed) == len(columns) or len({array.name for array in space}) == 1
        order = [meshed[at] for at in sorted(meshed)] if len(meshed) > 1 else SPACE[: len(columns)]
        return Coordinates(lines, attrs, tuple(order) if known else ())
    if tensor := _tensor_grid(points):
        return Coordinates(lines | tensor[0], attrs, table=tensor[1])
    if lines:
        raise times_on_nodes(functions)
    return Coordinates(locations=np.stack(list(points.values()), axis=-1))


def times_on_nodes(functions: Stored) -> WidthlabError:
    return WidthlabError(
        f"The points of {functions} form no grid, and widthlab does not yet read trajectories on "
        f"a mesh. Name one state, as in {functions.name}[:, -1]."
    )


def coordinates(array: Stored) -> Float[np.ndarray, "..."]:
    if prod(array.shape) > MOST_COORDINATES:
        raise WidthlabError(f"{array} is too large for a grid: the limit is {MOST_COORDINATES:,}.")
    values = array[...].squeeze()
    if values.size < 2 or np.iscomplexobj(values) or not np.isfinite(values).all():
        raise WidthlabError(f"{array} is no grid: that needs two or more real values, all finite.")
    return values.astype(np.float64)


def line(values: Float[np.ndarray, "..."], array: Stored) -> Float[np.ndarray, " n"]:
    """The coordinates along the one axis on which `values` vary."""
    varying = _varies_along(values)
    if len(varying) != 1:
        raise WidthlabError(
            f"{array} is no grid: its values must vary along exactly one axis. Give a curved mesh "
            "as a list of points; meshes that differ between functions are not read yet."
        )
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
    if "w" in points or min(shape) < 2 or prod(shape) != len(positions[0]):
        return None
    table = np.full(shape, -1)
    table[positions] = np.arange(table.size)
    return (dict(zip(points, lines, strict=True)), table) if table.min() >= 0 else None

"""Functions that all share their output points, with one array axis that counts them."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from jaxtyping import Float

from widthlab.data.readers.axes import Axes, Evidence, Reading, settle
from widthlab.data.readers.fields import ORDER, Field, on_grid
from widthlab.data.readers.grids import Grid, coordinates, line, read_grid
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Pair, Source
from widthlab.data.readers.stored import Stored
from widthlab.data.splits import Rows
from widthlab.errors import WidthlabError

INPUT_AXES = ("sample", "x", "y", "channel")


@dataclass(frozen=True)
class Aligned:
    inputs: Field
    outputs: Field
    locations: Float[np.ndarray, "point axis"] | None

    @property
    def count(self) -> int:
        return self.inputs.size("sample")

    @property
    def scattered(self) -> bool:
        return self.locations is not None

    @property
    def most_points(self) -> int:
        return self.outputs.size("x")

    def read(self, rows: Rows) -> dict[str, Float[np.ndarray, "sample ..."]]:
        values = {"u": self.inputs.read(rows), "s": self.outputs.read(rows)}
        if self.locations is None:
            return values
        shape = (len(values["u"]), *self.locations.shape)
        return values | {"location": np.broadcast_to(self.locations.astype(np.float32), shape)}


def aligned(
    pair: Pair, test: Pair | None, settings: DataFile, samples_first: bool
) -> list[Aligned]:
    """The training functions, followed by the test functions if those are stored apart."""
    inputs = _evidence(pair[0], test and test[0], settings.input_axes, INPUT_AXES, samples_first)
    outputs = _evidence(pair[1], test and test[1], settings.output_axes, ORDER, samples_first)
    evolving = pair[0].catalogue is pair[1].catalogue and inputs.array.name == outputs.array.name
    if evolving:
        inputs, outputs, reading = _first_state(inputs, outputs)
    else:
        pairs = product(inputs.readings, outputs.readings)
        reading = settle(inputs, outputs, (r for r in pairs if _same_count(inputs, outputs, r)))
    input_grid = _with_coordinates(inputs.grid, inputs.array, reading[0])
    output_grid = _with_coordinates(outputs.grid, outputs.array, reading[1])
    if _stored_space(inputs, reading[0]) == _stored_space(outputs, reading[1]):
        input_grid, output_grid = _shared(input_grid, output_grid), _shared(output_grid, input_grid)
    if input_grid.locations is not None:
        # The layout has no scattered inputs: they keep their stored order, on an even grid.
        input_grid = Grid()
    source = on_grid(inputs.array, reading[0], input_grid, settings)
    target = on_grid(outputs.array, reading[1], output_grid, settings)
    training = Aligned(
        source, target.without_first_time() if evolving else target, output_grid.locations
    )
    if not (test and inputs.test and outputs.test):
        return [training]
    _require_same_grid(inputs, test[0], inputs.test, reading[0])
    _require_same_grid(outputs, test[1], outputs.test, reading[1])
    held_out = replace(
        training,
        inputs=replace(training.inputs, array=inputs.test),
        outputs=replace(training.outputs, array=outputs.test),
    )
    if held_out.count != held_out.outputs.size("sample"):
        raise WidthlabError(
            f"The test input {inputs.test} and output {outputs.test} "
            "differ in their number of functions."
        )
    return [training, held_out]


def _evidence(
    source: Source, test: Source | None, declared: Axes | None, roles: Axes, samples_first: bool
) -> Evidence:
    whole = source.array
    array = whole.squeezed()
    if array.ndim < 2 or 0 in array.shape:
        raise WidthlabError(
            f"{whole} in {source.catalogue.source} is no set of functions: that needs two or more "
            "functions, each at two or more points. Scattered outputs need output_grid."
        )
    if declared and len(declared) == whole.ndim:
        declared = tuple(axis for axis, size in zip(declared, whole.shape, strict=True) if size > 1)
    grid = read_grid(source.space, source.time)
    tested = test.array.squeezed(like=whole) if test else None
    return Evidence(array, grid, declared, tested, roles, samples_first)


def _same_count(inputs: Evidence, outputs: Evidence, reading: Reading) -> bool:
    return inputs.sizes(reading[0])["sample"] == outputs.sizes(reading[1])["sample"]


def _first_state(inputs: Evidence, outputs: Evidence) -> tuple[Evidence, Evidence, Reading]:
    """One array as input and output is a trajectory, whose first state is the input."""
    if outputs.array.ndim < 3:
        raise WidthlabError(
            f"The input and the output are both {outputs.array}, which has no time axis to evolve "
            "along. Name two arrays, or set output_file."
        )
    if "x" not in outputs.grid.lengths:
        outputs = replace(outputs, grid=_shared(outputs.grid, inputs.grid))
    outputs = replace(outputs, declared=outputs.declared or inputs.declared)
    _, axes = settle(outputs, outputs, ((r, r) for r in outputs.readings if "t" in r))
    times = _with_coordinates(outputs.grid, outputs.array, axes).lines.get("t", [0])
    start = int(np.argmin(times))
    key = tuple(start if axis == "t" else slice(None) for axis in axes)
    first = replace(
        inputs, array=outputs.array.select(key), test=outputs.test and outputs.test.select(key)
    )
    first_axes = tuple(axis for axis in axes if axis != "t")
    if not first.fits(first_axes):
        raise WidthlabError(f"input_grid does not fit the first states of {outputs.array}.")
    return first, outputs, (first_axes, axes)


def _with_coordinates(grid: Grid, array: Stored, axes: Axes) -> Grid:
    """`grid`, completed by the coordinates that the array itself carries."""
    found = {
        axis: array.coordinates[dim]
        for axis, dim in zip(axes, array.dims, strict=False)
        if axis in {"t", "x", "y"} - set(grid.lengths) and dim in array.coordinates
    }
    lines = {axis: line(coordinates(vector), vector) for axis, vector in found.items()}
    attrs = {axis: dict(vector.attrs) for axis, vector in found.items()}
    return replace(grid, lines=lines | grid.lines, attrs=attrs | grid.attrs)


def _require_same_grid(training: Evidence, test: Source, array: Stored, axes: Axes) -> None:
    own = _with_coordinates(read_grid(test.space, test.time), array, axes)
    if own.contradicts(_with_coordinates(training.grid, training.array, axes)):
        raise WidthlabError(
            f"The test functions {test.array} in {test.catalogue.source} are on another grid "
            "than the training functions. Save both on the same grid."
        )


def _stored_space(side: Evidence, axes: Axes) -> list[int | None]:
    return [side.sizes(axes).get(axis) for axis in "xy"]


def _shared(grid: Grid, other: Grid) -> Grid:
    """`grid`, with the space of `other` if it has none of its own."""
    if "x" in grid.lengths or other.locations is not None or "t" in other.flattened:
        return grid
    lines = grid.lines | {axis: at for axis, at in other.lines.items() if axis != "t"}
    return replace(other, lines=lines, attrs=other.attrs | grid.attrs)

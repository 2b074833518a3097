"""Functions that all share their output points, with one array axis that counts them."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from jaxtyping import Float

from widthlab.data.readers.axes import Axes, Origin, Reading, Side, settle
from widthlab.data.readers.delimited import counts_up
from widthlab.data.readers.fields import Field, at_points, on_grid, with_ones
from widthlab.data.readers.grids import Coordinates, coordinates, line, read_grid, times_on_nodes
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Pair, Source
from widthlab.data.readers.stored import Stored
from widthlab.data.splits import Rows
from widthlab.data.stored_layout import SPACE, StoredLayout
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Aligned:
    inputs: Field
    outputs: Field
    evolving: bool
    """Whether the input is the first state of the stored trajectories, and the output the rest."""

    def __post_init__(self) -> None:
        sides = f"The input {self.inputs.array} and the output {self.outputs.array}"
        if self.count != self.outputs.size("sample"):
            raise WidthlabError(f"{sides} differ in their number of functions.")
        labels = self.inputs.labels("sample"), self.outputs.labels("sample")
        unlike = [pair for pair in zip(*labels, strict=False) if pair[0] != pair[1]]
        if unlike and set(labels[0]) & set(labels[1]) and not all(map(counts_up, labels)):
            raise WidthlabError(
                f"{sides} list different functions, or in another order: input {unlike[0][0]} "
                f"stands beside output {unlike[0][1]}."
            )

    @property
    def count(self) -> int:
        return self.inputs.size("sample")

    @property
    def scattered(self) -> bool:
        return self.outputs.layout.locations is not None

    @property
    def most_points(self) -> int:
        return self.outputs.size("x")

    @property
    def layouts(self) -> tuple[StoredLayout, StoredLayout]:
        outputs = self.outputs.layout
        if self.evolving:
            times = outputs.coordinates["t"]
            later = outputs.coordinates | {"t": times[times > times.min()]}
            outputs = replace(outputs, coordinates=later)
        return self.inputs.layout, outputs

    def read(self, rows: Rows) -> dict[str, Float[np.ndarray, "sample ..."]]:
        values = {"u": self.inputs.read(rows), "s": self.outputs.read(rows)}
        if (nodes := self.outputs.layout.locations) is None:
            return values
        return values | {"location": np.broadcast_to(nodes, (len(rows), *nodes.shape))}


def aligned(pair: Pair, test: Pair | None, settings: DataFile, origin: Origin) -> list[Aligned]:
    """The training functions, followed by the test functions if those are stored apart."""
    inputs = _side(pair[0], test and test[0], settings.input_axes, False, origin)
    outputs = _side(pair[1], test and test[1], settings.output_axes, True, origin)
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
    output_axes = with_ones(reading[1], pair[1].array)
    if evolving:
        input_axes = tuple(axis for axis in output_axes if axis != "t")
    else:
        input_axes = with_ones(reading[0], pair[0].array)
    # The layout has no scattered inputs: they keep their stored order, on an even grid.
    source = on_grid(inputs.array, input_axes, input_grid, settings)
    if output_grid.locations is None:
        target = on_grid(outputs.array, output_axes, output_grid, settings)
    elif "t" in output_axes:
        raise times_on_nodes(outputs.array)
    else:
        target = at_points(outputs.array, output_axes, output_grid)
    training = Aligned(source, target.without_first_time() if evolving else target, evolving)
    if not (test and inputs.test and outputs.test):
        return [training]
    _require_same_grid(inputs, test[0], inputs.test, reading[0])
    _require_same_grid(outputs, test[1], outputs.test, reading[1])
    held_out = replace(
        training,
        inputs=replace(training.inputs, array=inputs.test),
        outputs=replace(training.outputs, array=outputs.test),
    )
    for own, tested in ((source, held_out.inputs), (target, held_out.outputs)):
        names = own.labels("channel"), tested.labels("channel")
        if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
            raise WidthlabError(
                f"The test set has its channels in the order {', '.join(names[1])}, and the "
                f"training set in the order {', '.join(names[0])}. Give both one order."
            )
    return [training, held_out]


def _side(
    source: Source, test: Source | None, declared: Axes | None, is_output: bool, origin: Origin
) -> Side:
    whole = source.array
    array = whole.squeezed()
    if array.ndim < 1 + is_output or 0 in array.shape:
        raise WidthlabError(
            f"{whole} in {source.catalogue.source} is no set of functions: that needs two or more "
            "functions, and outputs at two or more points. Scattered outputs need output_grid."
        )
    if declared and len(declared) == whole.ndim:
        declared = tuple(axis for axis, size in zip(declared, whole.shape, strict=True) if size > 1)
    grid = read_grid(source.space, source.time, array)
    tested = test.array.ordered_like(whole).squeezed(like=whole) if test else None
    return Side(array, grid, declared, tested, is_output, origin)


def _same_count(inputs: Side, outputs: Side, reading: Reading) -> bool:
    return inputs.sizes(reading[0])["sample"] == outputs.sizes(reading[1])["sample"]


def _first_state(inputs: Side, outputs: Side) -> tuple[Side, Side, Reading]:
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


def _with_coordinates(grid: Coordinates, array: Stored, axes: Axes) -> Coordinates:
    """`grid`, completed by the coordinates that the array itself carries."""
    found = {
        axis: array.coordinates[dim]
        for axis, dim in zip(axes, array.dims, strict=False)
        if axis in {"t", *SPACE} - set(grid.lengths) and dim in array.coordinates
    }
    lines = {axis: line(coordinates(vector), vector) for axis, vector in found.items()}
    attrs = {axis: dict(vector.attrs) for axis, vector in found.items()}
    return replace(grid, lines=lines | grid.lines, attrs=attrs | grid.attrs)


def _require_same_grid(training: Side, test: Source, array: Stored, axes: Axes) -> None:
    own = _with_coordinates(read_grid(test.space, test.time, array), array, axes)
    if own.contradicts(_with_coordinates(training.grid, training.array, axes)):
        raise WidthlabError(
            f"The test functions {test.array} in {test.catalogue.source} are on another grid "
            "than the training functions. Save both on the same grid."
        )


def _stored_space(side: Side, axes: Axes) -> list[int | None]:
    return [side.sizes(axes).get(axis) for axis in SPACE]


def _shared(grid: Coordinates, other: Coordinates) -> Coordinates:
    """`grid`, with the space of `other` if it has none of its own."""
    if "x" in grid.lengths or "t" in other.flattened:
        return grid
    lines = grid.lines | {axis: at for axis, at in other.lines.items() if axis != "t"}
    return replace(other, lines=lines, attrs=other.attrs | grid.attrs)

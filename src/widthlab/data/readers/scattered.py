"""DeepXDE's scattered layout: each row has an input function, one location and the output there."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from math import prod

import numpy as np
from jaxtyping import Float, Int

from widthlab.data.readers.axes import MOST_CHANNELS
from widthlab.data.readers.fields import Field, at_points, on_grid, with_ones
from widthlab.data.readers.grids import MOST_DIMENSIONS, Coordinates, coordinates, read_grid
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Pair
from widthlab.data.readers.stored import BLOCK_VALUES, Stored
from widthlab.data.splits import Rows
from widthlab.data.stored_layout import StoredLayout
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Scattered:
    """Functions are numbered in the order in which they first appear."""

    inputs: Field
    outputs: Field
    locations: Float[np.ndarray, "row axis"]
    function_of_row: Int[np.ndarray, " row"]
    scattered = True

    @property
    def count(self) -> int:
        return int(self.function_of_row.max()) + 1

    @property
    def most_points(self) -> int:
        return int(np.bincount(self.function_of_row).max())

    @property
    def layouts(self) -> tuple[StoredLayout, StoredLayout]:
        """Rows have no layout for one function's outputs, so those get the standard one."""
        axes = ("sample", "x", "channel")[: 1 + len(self.outputs.axes)]
        return self.inputs.layout, replace(self.outputs.layout, axes=axes)

    def read(self, rows: Rows) -> dict[str, Float[np.ndarray, "sample ..."]]:
        wanted = np.flatnonzero(np.isin(self.function_of_row, rows))
        wanted = wanted[np.argsort(self.function_of_row[wanted], kind="stable")]
        function = np.searchsorted(rows, self.function_of_row[wanted])
        starts = np.searchsorted(function, np.arange(len(rows)))
        point = np.arange(len(wanted)) - starts[function]

        def padded(values: Float[np.ndarray, "row ..."]) -> Float[np.ndarray, "sample point ..."]:
            shape = (len(starts), self.most_points, *values.shape[1:])
            table = np.full(shape, np.nan, values.dtype)
            table[function, point] = values[wanted]
            return table

        return {
            "u": self.inputs.read(wanted[starts]),
            "s": padded(self.outputs.read(np.arange(len(self.function_of_row)))),
            "location": padded(self.locations),
        }


def is_scattered(pair: Pair) -> bool:
    """Whether the inputs, the locations and the outputs are tables with the same number of rows."""
    source, target = pair
    inputs, outputs = source.array.squeezed().shape, sorted(target.array.squeezed().shape)
    if not target.space or len(inputs) != 2 or len(outputs) not in {1, 2}:
        return False
    rows, channels = outputs[-1], prod(outputs[:-1])
    places = [sorted(array.squeezed().shape) for array in target.space]
    return (
        rows in inputs
        and channels <= MOST_CHANNELS
        and sorted(inputs) != outputs
        and all(
            place == [rows] or (place[1:] == [rows] and place[0] <= MOST_DIMENSIONS)
            for place in places
        )
    )


def scattered(pair: Pair, test: Pair | None, settings: DataFile) -> list[Scattered]:
    """The training functions, followed by the test functions if those are stored apart."""
    if settings.input_axes or settings.output_axes or pair[1].time:
        raise WidthlabError(
            "Scattered rows take no input_axes, output_axes or times: "
            "time is a column of output_grid."
        )
    training = _grouped(pair, pair, settings)
    if test is None:
        return [training]
    places = [(side.catalogue.source, list(map(str, side.space))) for side in (pair[1], test[1])]
    if is_scattered(test) and (settings.test_file or places[0] != places[1]):
        held_out = _grouped(test, pair, settings)
        if _columns(held_out) == _columns(training):
            return [training, held_out]
    raise WidthlabError(
        f"The test arrays {test[0].array} and {test[1].array} must be scattered rows with the "
        "columns of the training arrays, and test_output_grid must name their locations."
    )


def _grouped(pair: Pair, training: Pair, settings: DataFile) -> Scattered:
    source, target = pair
    rows = max(target.array.shape)
    inputs, outputs = _rows_first(source.array, rows), _rows_first(target.array, rows)
    grid = read_grid(training[0].space, None, inputs)
    if grid.lengths not in ({}, {"x": inputs.shape[1]}) or grid.locations is not None:
        raise WidthlabError(
            f"input_grid must be a grid with one point for each column of {inputs}."
        )
    stored = source.array.squeezed()
    axes = ("sample", "x") if stored.shape[0] == rows else ("x", "sample")
    return Scattered(
        on_grid(stored, with_ones(axes, source.array), grid, settings),
        at_points(outputs, ("sample", "channel")[: outputs.ndim], Coordinates()),
        np.column_stack([coordinates(_rows_first(array, rows)) for array in target.space]),
        _function_of_row(inputs),
    )


def _function_of_row(inputs: Stored) -> Int[np.ndarray, " row"]:
    numbers: dict[bytes, int] = {}
    functions = []
    for first in range(0, inputs.shape[0], at_once := _rows_at_once(inputs)):
        # Adding zero makes -0.0 and 0.0 one bit pattern.
        block = np.ascontiguousarray(inputs[first : first + at_once] + 0).view(np.uint8)
        # A function's rows mostly follow one another, so few rows need hashing.
        changes = np.r_[True, (block[1:] != block[:-1]).any(axis=1)]
        runs = [numbers.setdefault(blake2b(row).digest(), len(numbers)) for row in block[changes]]
        functions.append(np.array(runs)[np.cumsum(changes) - 1])
    return np.concatenate(functions)


def _rows_first(array: Stored, rows: int) -> Stored:
    table = array.squeezed()
    return table if table.shape[0] == rows else table.transposed()


def _rows_at_once(table: Stored) -> int:
    return max(1, BLOCK_VALUES // table.shape[1])


def _columns(functions: Scattered) -> tuple[int, int, int]:
    return (
        functions.inputs.size("x"),
        functions.outputs.channels,
        functions.locations.shape[1],
    )

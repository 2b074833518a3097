"""Everything that is settled about a user's data before it is read, and the reading itself."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from jaxtyping import Float32

from widthlab.data.layout import Sizes
from widthlab.data.readers.aligned import Aligned, aligned
from widthlab.data.readers.fields import Field
from widthlab.data.readers.grids import same_points
from widthlab.data.readers.scattered import Scattered, is_scattered, scattered
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener, held_out_pair, training_pair
from widthlab.data.splits import split
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Plan:
    parts: list[tuple[Aligned | Scattered, slice]]
    """The training, validation and test functions."""
    sizes: Sizes
    source: str

    def read(self) -> xr.Dataset:
        parts = [functions.read(rows) for functions, rows in self.parts if rows.stop > rows.start]
        values = {name: _joined([part.pop(name) for part in parts]) for name in list(parts[0])}
        inputs, outputs = self.parts[0][0].inputs, self.parts[0][0].outputs
        input_dims = {axis: axis for axis in inputs.lines}
        suffix = "" if _same_space(inputs, outputs) else "_out"
        output_dims = {axis: axis if axis == "t" else axis + suffix for axis in outputs.lines}
        if self.sizes.scattered:
            output_dims = {}
        dims = {
            "u": [*input_dims.values(), "input_channel"],
            "s": [*(output_dims.values() or ["point"]), "output_channel"],
            "location": ["point", "axis"],
        }
        attrs = {"u": inputs.array.attrs, "s": outputs.array.attrs}
        part = np.repeat(range(3), [rows.stop - rows.start for _, rows in self.parts])
        return xr.Dataset(
            {
                name: (["sample", *dims[name]][: array.ndim], array, attrs.get(name))
                for name, array in values.items()
            }
            | {"is_validation": ("sample", part == 1), "is_test": ("sample", part == 2)},
            coords={
                dim: (dim, field.lines[axis], field.line_attrs.get(axis))
                for field, names in ((outputs, output_dims), (inputs, input_dims))
                for axis, dim in names.items()
            },
            attrs={"source": self.source},
        )


def plan(settings: DataFile, opener: Opener, samples_first: bool = False) -> Plan:
    """With `samples_first`, the first axis counts functions wherever it can."""
    pair, test = training_pair(settings, opener), held_out_pair(settings, opener)
    sets: list[Aligned] | list[Scattered]
    if is_scattered(pair):
        sets = scattered(pair, test, settings)
    else:
        sets = aligned(pair, test, settings, samples_first)
    training, held_out = sets[0], sets[-1]
    if settings.time_stride > 1 and "t" not in training.outputs.lines:
        raise WidthlabError(f"time_stride is set, but {training.outputs.array} has no time axis.")
    rows = split(settings, training.count, held_out.count if test else None)
    parts = list(zip((training, training, held_out), rows, strict=True))
    counts = [part.stop - part.start for part in rows]
    output_grid = training.outputs.space
    if training.scattered:
        output_grid = (max(of.most_points(part) for of, part in parts if part.stop > part.start),)
    sizes = Sizes(
        samples=counts[0],
        validation_samples=counts[1],
        test_samples=counts[2],
        input_grid=training.inputs.space,
        output_grid=output_grid,
        times=len(training.outputs.lines.get("t", ())),
        input_channels=training.inputs.size("channel"),
        output_channels=training.outputs.size("channel"),
        scattered=training.scattered,
    )
    return Plan(parts, sizes, pair[0].catalogue.source)


def _same_space(inputs: Field, outputs: Field) -> bool:
    return inputs.space == outputs.space and all(
        same_points(at, outputs.lines[axis]) for axis, at in inputs.lines.items()
    )


def _joined(parts: list[Float32[np.ndarray, "sample ..."]]) -> Float32[np.ndarray, "sample ..."]:
    """Parts with fewer scattered points than others are padded with NaN."""
    ends = np.cumsum([len(part) for part in parts])
    widest = max(part.shape[1] for part in parts)
    whole = np.full((ends[-1], widest, *parts[0].shape[2:]), np.nan, np.float32)
    for end, part in zip(ends, parts, strict=True):
        whole[end - len(part) : end, : part.shape[1]] = part
    return whole

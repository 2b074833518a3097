"""Everything that is settled about a user's data before it is read, and the reading itself."""

from dataclasses import dataclass
from functools import partial

import xarray as xr

from widthlab.data.layout import Sizes
from widthlab.data.readers.aligned import Aligned, aligned
from widthlab.data.readers.fields import Field
from widthlab.data.readers.grids import same_points
from widthlab.data.readers.scattered import Scattered, is_scattered, scattered
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener, held_out_pair, training_pair
from widthlab.data.splits import Pool, Rows, counts, read_sets
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Plan:
    settings: DataFile
    stored: list[Aligned] | list[Scattered]
    """The functions, followed by the test functions if those are stored apart."""
    sizes: Sizes
    """As asked for. Sets that keep related functions together may come out smaller or larger."""
    source: str

    def read(self) -> xr.Dataset:
        pools = [Pool(functions.count, partial(self._read, functions)) for functions in self.stored]
        return read_sets(self.settings, *pools)

    def _read(self, functions: Aligned | Scattered, rows: Rows) -> xr.Dataset:
        values = functions.read(rows)
        inputs, outputs = self.stored[0].inputs, self.stored[0].outputs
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
        return xr.Dataset(
            {
                name: (["sample", *dims[name]][: array.ndim], array, attrs.get(name))
                for name, array in values.items()
            },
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
    output_grid = training.outputs.space
    if training.scattered:
        output_grid = (max(functions.most_points for functions in sets),)
    sizes = Sizes(
        *counts(settings, training.count, held_out.count if test else None),
        input_grid=training.inputs.space,
        output_grid=output_grid,
        times=len(training.outputs.lines.get("t", ())),
        input_channels=training.inputs.size("channel"),
        output_channels=training.outputs.size("channel"),
        scattered=training.scattered,
    )
    return Plan(settings, sets, sizes, pair[0].catalogue.source)


def _same_space(inputs: Field, outputs: Field) -> bool:
    return inputs.space == outputs.space and all(
        same_points(at, outputs.lines[axis]) for axis, at in inputs.lines.items()
    )

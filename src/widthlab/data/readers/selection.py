"""Everything that is settled about a user's data before it is read, and the reading itself."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import xarray as xr

from widthlab.data import stored_layout
from widthlab.data.layout import Sizes
from widthlab.data.readers.aligned import Aligned, aligned
from widthlab.data.readers.axes import Origin
from widthlab.data.readers.fields import Field
from widthlab.data.readers.grids import same_points
from widthlab.data.readers.scattered import Scattered, is_scattered, scattered
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener, held_out_pair, training_pair
from widthlab.data.splits import Pool, Rows, counts, read_sets
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Selection:
    settings: DataFile
    stored: list[Aligned] | list[Scattered]
    """The functions, followed by the test functions if those are stored apart."""
    sizes: Sizes
    """As asked for. Sets that keep related functions together may come out smaller or larger."""
    source: str

    def read(self) -> xr.Dataset:
        pools = [Pool(functions.count, partial(self._read, functions)) for functions in self.stored]
        layouts = stored_layout.to_attrs(*self.stored[0].layouts)
        return read_sets(self.settings, *pools).assign_attrs(layouts)

    def _read(self, functions: Aligned | Scattered, rows: Rows) -> xr.Dataset:
        inputs, outputs = self.stored[0].inputs, self.stored[0].outputs
        suffix = "" if _same_space(inputs, outputs) else "_out"
        dims = {"u": [], "s": ["point"] * self.sizes.scattered, "location": ["point", "axis"]}
        coordinates: dict[str, Any] = {}
        for name, field, side in (("s", outputs, "output"), ("u", inputs, "input")):
            for axis, at in field.lines.items():
                dim = axis + suffix if name == "s" and axis != "t" else axis
                coordinates[dim] = dim, at, field.given.attrs.get(axis)
                dims[name].append(dim)
            if field.channels > 1:
                dims[name].append(f"{side}_channel")
            if field.channel_names:
                coordinates[f"{side}_channel"] = field.channel_names
        attrs = {"u": inputs.array.attrs, "s": outputs.array.attrs}
        variables = {
            name: (["sample", *dims[name]], values, attrs.get(name))
            for name, values in functions.read(rows).items()
        }
        return xr.Dataset(variables, coordinates, {"source": self.source})


def select(settings: DataFile, opener: Opener, origin: Origin = Origin.USER) -> Selection:
    pair, test = training_pair(settings, opener), held_out_pair(settings, opener)
    sets: list[Aligned] | list[Scattered]
    if is_scattered(pair):
        sets = scattered(pair, test, settings)
    else:
        sets = aligned(pair, test, settings, origin)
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
        input_channels=training.inputs.channels,
        output_channels=training.outputs.channels,
        scattered=training.scattered,
    )
    return Selection(settings, sets, sizes, pair[0].catalogue.source)


def _same_space(inputs: Field, outputs: Field) -> bool:
    return inputs.space == outputs.space and all(
        same_points(at, outputs.lines[axis]) for axis, at in inputs.lines.items()
    )

"""The one layout of `data/<problem>.nc`, whatever the data came from.

    u(sample, x[, y[, z]][, input_channel])         input functions, all finite
    s(sample[, t], x[, y[, z]][, output_channel])   outputs; NaN marks an unobserved point
    is_test(sample), is_validation(sample)          every other sample is for training

Values are float32, or float64 where float32 would lose them. Every grid dimension has a float64
coordinate. Outputs on another grid than the inputs use `x_out`, `y_out` and `z_out`. Scattered
outputs are `s(sample, point[, output_channel])`, padded with NaN, beside `location(sample, point,
axis)`. Channel dimensions appear only for more than one channel, and their coordinate, if any,
holds the channels' names. An input of plain numbers has one point, and a channel for each number.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
import xarray as xr
from jaxtyping import Bool

from widthlab.errors import WidthlabError

MAX_VALUES = 2**30
"""The most values in u and s together: 4 GiB of float32."""


@dataclass(frozen=True)
class Sizes:
    """What is known of a data set before its values are read."""

    samples: int
    validation_samples: int
    test_samples: int
    input_grid: tuple[int, ...]
    output_grid: tuple[int, ...]
    """For scattered outputs, the most points that one function has."""
    times: int = 0
    """The length of an output trajectory; 0 without a `t` dimension."""
    input_channels: int = 1
    output_channels: int = 1
    scattered: bool = False
    shared: bool = False
    """Whether all functions have the same scattered points."""
    coordinates: int = 0
    """Of a scattered point."""

    @property
    def points(self) -> int:
        """Output locations per function."""
        return max(self.times, 1) * prod(self.output_grid)

    @property
    def values(self) -> int:
        """Values in u and s together."""
        each = prod(self.input_grid) * self.input_channels + self.points * self.output_channels
        return (self.samples + self.validation_samples + self.test_samples) * each

    def require_within_limit(self, advice: str) -> None:
        if self.values > MAX_VALUES:
            raise WidthlabError(
                f"The data would hold {self.values:,} values; the limit is {MAX_VALUES:,}. {advice}"
            )


def grid_dims(functions: xr.DataArray) -> list[str]:
    """The dimensions of u or s over which the functions vary: t first, then space."""
    others = ("sample", "input_channel", "output_channel")
    return [str(dim) for dim in functions.dims if dim not in others]


def channel_names(functions: xr.DataArray) -> list[str]:
    """The name of each channel of u or s. Channels that have none are numbered from 0."""
    last = str(functions.dims[-1])
    return list(map(str, functions[last].values)) if last.endswith("_channel") else ["0"]


def memberships(dataset: xr.Dataset) -> dict[str, Bool[np.ndarray, " sample"]]:
    """Which functions are in each of the three sets."""
    test, validation = dataset.is_test.values, dataset.is_validation.values
    return {"training": ~(test | validation), "test": test, "validation": validation}


def split(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """The "training", "validation" or "test" functions."""
    rows = memberships(dataset)[name].nonzero()[0]
    # A slice is read from disk in one piece, and is not copied in memory.
    consecutive = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return dataset.isel(sample=slice(rows[0], rows[-1] + 1) if consecutive else rows)


def sizes_of(dataset: xr.Dataset) -> Sizes:
    """The sizes of a data set that exists."""
    return Sizes(
        samples=split(dataset, "training").sizes["sample"],
        validation_samples=int(dataset.is_validation.sum()),
        test_samples=int(dataset.is_test.sum()),
        input_grid=tuple(dataset.sizes[dim] for dim in grid_dims(dataset.u)),
        output_grid=tuple(dataset.sizes[dim] for dim in grid_dims(dataset.s) if dim != "t"),
        times=dataset.sizes.get("t", 0),
        input_channels=dataset.sizes.get("input_channel", 1),
        output_channels=dataset.sizes.get("output_channel", 1),
        scattered="location" in dataset,
        shared="location" in dataset and bool((dataset.location == dataset.location[0]).all()),
        coordinates=dataset.sizes.get("axis", 0),
    )

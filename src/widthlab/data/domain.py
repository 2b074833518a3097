"""Where a data set's functions live: all that a model knows of it besides the values."""

import json
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float

from widthlab.data.layout import grid_dims

Axis = Float[np.ndarray, " point"]
Locations = Float[np.ndarray, "location coordinate"]


@dataclass(frozen=True)
class Domain:
    input_axes: tuple[Axis, ...]
    output_axes: tuple[Axis, ...]
    """The output's grid in space; empty where the output is given at `scattered` locations."""
    times: Axis | None
    input_channels: int
    output_channels: int
    bounds: Float[np.ndarray, "2 coordinate"]
    """The output coordinates, time first, that models see as 0 and as 1."""
    period: float | None = None
    scattered: Locations | None = None

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        """The domain of a data set in the standard layout."""
        scattered, axes = None, []
        if "location" in dataset:
            listed = dataset.location.values.reshape(-1, dataset.sizes["axis"])
            scattered = np.unique(listed[np.isfinite(listed).all(axis=1)], axis=0)
        else:
            axes = [dataset[dim].values for dim in grid_dims(dataset.s)]
        columns = axes if scattered is None else list(scattered.T)
        has_time = "t" in dataset.dims
        return cls(
            input_axes=tuple(dataset[dim].values for dim in grid_dims(dataset.u)),
            output_axes=tuple(axes[has_time:]),
            times=axes[0] if has_time else None,
            input_channels=dataset.sizes.get("input_channel", 1),
            output_channels=dataset.sizes.get("output_channel", 1),
            bounds=np.array([(column.min(), column.max()) for column in columns], float).T,
            period=dataset.x.attrs.get("period"),
            scattered=scattered,
        )

    @property
    def input_shape(self) -> tuple[int, ...]:
        """One input function: (channel, x[, y])."""
        return self.input_channels, *map(len, self.input_axes)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """One output function: (channel[, t], x[, y]) or (channel, location)."""
        if self.scattered is not None:
            return self.output_channels, len(self.scattered)
        return self.output_channels, *map(len, self._output_coordinates)

    @property
    def fields(self) -> tuple[int, int]:
        """One output function as models give it: (channels × times, points in space)."""
        count = self.output_channels * (1 if self.times is None else len(self.times))
        return count, prod(self.output_shape) // count

    def unit_locations(self) -> Locations:
        """Every output location, in the order of `output_shape`, scaled by `bounds`."""
        listed = self.scattered
        if listed is None:
            mesh = np.meshgrid(*self._output_coordinates, indexing="ij")
            listed = np.stack(mesh, axis=-1).reshape(-1, len(mesh))
        low, high = self.bounds
        return (listed - low) / np.where(high > low, high - low, 1)

    def at(self, locations: Locations) -> Self:
        """The same inputs, with the output asked for at other locations."""
        return replace(self, output_axes=(), times=None, scattered=locations)

    def to_json(self) -> str:
        """All but the scattered locations, on which no weight depends."""
        stored = self if self.scattered is None else self.at(self.scattered[:1])
        return json.dumps(vars(stored), default=lambda array: array.tolist())

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        for name in ("input_axes", "output_axes"):
            stored[name] = tuple(map(np.array, stored[name]))
        for name in ("times", "bounds", "scattered"):
            stored[name] = None if stored[name] is None else np.array(stored[name])
        return cls(**stored)

    @property
    def _output_coordinates(self) -> tuple[Axis, ...]:
        return self.output_axes if self.times is None else (self.times, *self.output_axes)


def laid_over(source: Axis, target: Axis) -> tuple[float, float]:
    """The factor and shift that put the interval of `source` on that of `target`.

    Grids whose ends agree to within a step share their interval, and stay where they are.
    """
    step = max(np.diff(axis).max() for axis in (source, target))
    if np.abs(source[[0, -1]] - target[[0, -1]]).max() <= 1.001 * step:
        return 1.0, 0.0
    factor = np.ptp(target) / np.ptp(source)
    return factor, target[0] - factor * source[0]

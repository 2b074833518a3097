"""Where a data set's functions live: all that a model knows of it besides the values."""

import json
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from widthlab.data.layout import grid_dims, split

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
    shared: bool = False
    """Whether every function is known at all the `scattered` locations, in their order."""

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        """The domain of a data set in the standard layout. Held-out functions play no part."""
        scattered, numbers, axes = None, None, []
        if "location" in dataset:
            scattered, numbers = locations_of(split(dataset, "training"))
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
            shared=scattered is not None and numbers is None,
        )

    @property
    def input_shape(self) -> tuple[int, ...]:
        """One input function: (channel, x[, y[, z]])."""
        return self.input_channels, *map(len, self.input_axes)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """One output function: (channel[, t], x[, y[, z]]) or (channel, location)."""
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

    def at(self, locations: Locations, shared: bool = True) -> Self:
        """The same inputs, with the output asked for at other locations."""
        return replace(self, output_axes=(), times=None, scattered=locations, shared=shared)

    def same_nodes(self, other: "Domain") -> bool:
        return self.shared and other.shared and np.array_equal(self.scattered, other.scattered)  # type: ignore[arg-type]

    def to_json(self) -> str:
        """All but locations that differ between functions, on which no weight depends."""
        stored = self
        if self.scattered is not None and not self.shared:
            stored = replace(self, scattered=self.scattered[:1])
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


def locations_of(dataset: xr.Dataset) -> tuple[Locations, Int[np.ndarray, "function point"] | None]:
    """The distinct locations of scattered outputs, and each value's, unless all share them."""
    located = dataset.location.values
    if (located == located[:1]).all():
        return located[0], None
    listed = located.reshape(-1, located.shape[-1])
    known = np.isfinite(listed).all(1, keepdims=True)
    padded = np.where(known, listed, listed[known.argmax()])
    distinct, numbers = np.unique(padded, axis=0, return_inverse=True)
    return distinct, numbers.reshape(located.shape[:2])


def laid_over(source: Axis, target: Axis) -> tuple[float, float]:
    """The factor and shift that put the interval of `source` on that of `target`.

    Grids whose ends agree to within a step share their interval, and stay where they are.
    """
    step = max(np.diff(axis).max() for axis in (source, target))
    if np.abs(source[[0, -1]] - target[[0, -1]]).max() <= 1.001 * step:
        return 1.0, 0.0
    factor = np.ptp(target) / np.ptp(source)
    return factor, target[0] - factor * source[0]

"""A data set's functions as the arrays that models read, and the scaling of their values."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float, Float32, Int

from widthlab.data.domain import Domain, locations_of

Values = Float[np.ndarray, "function channel *grid"]


@dataclass(frozen=True)
class Functions:
    inputs: Values
    outputs: Float[np.ndarray, "function channel value"]
    """NaN where nothing was observed."""
    domain: Domain
    """With these functions' own locations, where outputs are scattered."""
    points: Int[np.ndarray, "function channel value"] | None = None
    """The place of each value in the flattened `domain.output_shape`, unless they are in order."""

    @classmethod
    def of(cls, dataset: xr.Dataset, domain: Domain) -> Self:
        inputs, outputs = _channels_first(dataset.u), _channels_first(dataset.s)
        outputs = outputs.reshape(*outputs.shape[:2], prod(outputs.shape[2:]))
        if domain.scattered is None or not len(inputs):
            return cls(inputs, outputs, domain)
        locations, numbers = locations_of(dataset)
        first = np.arange(domain.output_channels)[:, None] * len(locations)
        points = None if numbers is None else first + numbers[:, None]
        return cls(inputs, outputs, domain.at(locations, shared=numbers is None), points)

    def mean_output(self) -> Float[np.ndarray, "1 channel #value"]:
        """The mean function; a constant for each channel, where functions share no points."""
        observed, over = np.isfinite(self.outputs), 0 if self.points is None else (0, 2)
        total = self.outputs.sum(over, np.float64, keepdims=True, where=observed)
        return total / np.maximum(observed.sum(over, keepdims=True), 1)


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and standard deviation over the training functions."""

    mean: Float[np.ndarray, " channel"]
    std: Float[np.ndarray, " channel"]

    @classmethod
    def of(cls, values: Values, normalise: bool) -> Self:
        channels = values.swapaxes(0, 1)
        mean, std = np.zeros(len(channels)), np.ones(len(channels))
        for index, channel in enumerate(channels if normalise else []):
            observed = channel[np.isfinite(channel)]
            if observed.size and observed.min() < observed.max():
                mean[index] = observed.mean(dtype=np.float64)
                std[index] = observed.std(dtype=np.float64)
            elif observed.size:  # a channel that never varies is shifted to zero and not stretched
                mean[index] = observed[0]
        return cls(mean, std)

    def apply(self, values: Values) -> Float32[np.ndarray, "function channel *grid"]:
        """The offset and the scale come off before the rounding to float32."""
        if not self.mean.any() and (self.std == 1).all():
            return values.astype(np.float32, copy=False)
        (mean, std), scaled = self._columns(values), np.empty(values.shape, np.float32)
        at_once = max(1, 2**20 // prod(values.shape[1:]))
        for rows in (slice(first, first + at_once) for first in range(0, len(values), at_once)):
            scaled[rows] = (values[rows] - mean) / std
        return scaled

    def undo(self, values: Values) -> Values:
        """In the data's units, as float64."""
        mean, std = self._columns(values)
        stretched = values * std
        return np.add(stretched, mean, out=stretched)

    def _columns(self, values: Values) -> list[np.ndarray]:
        return [part.reshape(-1, *[1] * (values.ndim - 2)) for part in (self.mean, self.std)]


def _channels_first(functions: xr.DataArray) -> Values:
    has_channels = str(functions.dims[-1]).endswith("channel")
    return np.moveaxis(functions.values, -1, 1) if has_channels else functions.values[:, None]

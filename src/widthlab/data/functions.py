"""A data set's functions as the arrays that models read, and the scaling of their values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from widthlab.data.domain import Domain

Values = Float[np.ndarray, "function channel *grid"]


@dataclass(frozen=True)
class Functions:
    inputs: Values
    outputs: Float[np.ndarray, "function channel value"]
    """NaN where nothing was observed."""
    points: Int[np.ndarray, "function channel value"] | None
    """The place of each value in the flattened `Domain.output_shape`, unless they are in order."""

    @classmethod
    def of(cls, dataset: xr.Dataset, domain: Domain) -> Self:
        inputs = _channels_first(dataset.u)
        outputs = _channels_first(dataset.s)
        outputs = outputs.reshape(*outputs.shape[:2], int(np.prod(outputs.shape[2:])))
        if domain.scattered is None:
            return cls(inputs, outputs, None)
        listed = dataset.location.values.reshape(-1, domain.scattered.shape[1])
        listed = np.where(np.isfinite(listed).all(1, keepdims=True), listed, domain.scattered[0])
        # The domain's locations are sorted and distinct, so they keep their own numbers here.
        _, numbers = np.unique(np.vstack([listed, domain.scattered]), axis=0, return_inverse=True)
        first = np.arange(domain.output_channels)[:, None] * len(domain.scattered)
        return cls(inputs, outputs, first + numbers[: len(listed)].reshape(-1, 1, outputs.shape[2]))


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and spread over the training functions."""

    mean: Float[np.ndarray, " channel"]
    spread: Float[np.ndarray, " channel"]

    @classmethod
    def of(cls, values: Values, normalise: bool) -> Self:
        channels = values.swapaxes(0, 1)
        mean, spread = np.zeros(len(channels)), np.ones(len(channels))
        for index, channel in enumerate(channels if normalise else []):
            observed = channel[np.isfinite(channel)]
            if observed.size:
                mean[index] = observed.mean(dtype=np.float64)
                # A channel that never varies is shifted to zero and not stretched.
                spread[index] = observed.std(dtype=np.float64) if np.ptp(observed) else 1
        return cls(mean, spread)

    def apply(self, values: Values) -> Values:
        mean, spread = self._like(values)
        return values if self._is_identity else (values - mean) / spread

    def undo(self, values: Values) -> Values:
        mean, spread = self._like(values)
        return values if self._is_identity else values * spread + mean

    @property
    def _is_identity(self) -> bool:
        return not self.mean.any() and bool((self.spread == 1).all())

    def _like(self, values: Values) -> list[np.ndarray]:
        shape = (-1,) + (1,) * (values.ndim - 2)
        return [part.reshape(shape).astype(values.dtype) for part in (self.mean, self.spread)]


def _channels_first(functions: xr.DataArray) -> Values:
    has_channels = str(functions.dims[-1]).endswith("channel")
    return np.moveaxis(functions.values, -1, 1) if has_channels else functions.values[:, None]

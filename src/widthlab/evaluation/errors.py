"""The errors of predictions, channel by channel and in float64. docs/report.md defines each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float

from widthlab.data.domain import Domain
from widthlab.data.functions import Functions, Scaling
from widthlab.data.layout import split

Outputs = Float[np.ndarray, "function channel value"]
Predictor = Callable[[Functions], Outputs]
Sums = Float[np.ndarray, "function channel time"]
ByChannel = Float[np.ndarray, "channel time"]
ERRORS = ["rel_l2", "scaled_rmse", "vrmse"]
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Errors:
    """Sums over observed points, from which every error follows."""

    count: Sums
    misfit: Sums
    """Of (prediction − truth)²."""
    size: Sums
    """Of truth²."""
    variation: Sums
    """Of (truth − its mean over space)²."""
    std: Float[np.ndarray, "channel 1"]
    """Over the training functions; NaN for a channel that never varies there."""

    @property
    def rel_l2(self) -> ByChannel:
        return self._relative_to(self.size)

    @property
    def vrmse(self) -> ByChannel:
        return self._relative_to(self.variation)

    @property
    def scaled_rmse(self) -> ByChannel:
        return _root(self.misfit.sum(0), self.count.sum(0)) / self.std

    def whole(self) -> Self:
        """With all times taken as one."""
        sums = {k: v.sum(2, keepdims=True) for k, v in vars(self).items() if k != "std"}
        return replace(self, **sums)

    def by_function(self) -> Float[np.ndarray, "function channel"]:
        """The scaled RMSE of each function alone."""
        return _root(self.misfit.sum(2), self.count.sum(2)) / self.std.T

    def overall(self, prefix: str = "") -> dict[str, float]:
        """Means over the channels that have each error."""
        whole = self.whole()
        varies = np.isfinite(self.std) & whole.count.any(0)
        return {
            f"{prefix}rel_l2": mean_of(whole.rel_l2, whole.size.sum(0) > 0).item(),
            f"{prefix}scaled_rmse": mean_of(whole.scaled_rmse, varies).item(),
        }

    def _relative_to(self, norm: Sums) -> ByChannel:
        """A mean over functions, of which those with a norm of zero have no such error."""
        return mean_of(_root(self.misfit, norm), norm > 0)


class Truth:
    """A data set, against which predictions are measured."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self.domain = Domain.of(dataset)
        self.parts = {name: split(dataset, name) for name in ("training", "validation", "test")}
        self.training = Functions.of(self.parts["training"], self.domain)
        outputs = self.training.outputs
        self.scaling = Scaling.of(outputs, normalise=True)
        varies = np.fmin.reduce(outputs, (0, 2)) < np.fmax.reduce(outputs, (0, 2))
        self.std = np.where(varies, self.scaling.std, np.nan)[:, None]

    def errors(self, predict: Predictor, part: str) -> Errors:
        """On the "training", "validation" or "test" functions, a few at a time."""
        dataset, channels = self.parts[part], len(self.std)
        times = dataset.sizes.get("t", 1)
        sums = np.zeros((4, dataset.sizes["sample"], channels, times))
        at_once = max(1, _VALUES_AT_ONCE // self.training.outputs[0].size)
        for first in range(0, dataset.sizes["sample"], at_once):
            rows = slice(first, first + at_once)
            functions = Functions.of(dataset.isel(sample=rows), self.domain)
            shape = len(functions.outputs), channels, times, -1
            both = np.broadcast_arrays(predict(functions), functions.outputs)
            sums[:, rows] = _sums(*(values.astype(np.float64).reshape(shape) for values in both))
        count, misfit, size, variation = sums
        return Errors(count, misfit, size, variation, self.std)


@np.errstate(all="ignore")
def mean_of(values: Float[np.ndarray, "n *rest"], where: Bool[np.ndarray, "n *rest"]) -> np.ndarray:
    """Unlike nanmean, it does not pass over the NaN of a prediction."""
    return values.sum(0, where=where) / where.sum(0)


@np.errstate(all="ignore")
def _sums(
    prediction: Float[np.ndarray, "function channel time point"],
    truth: Float[np.ndarray, "function channel time point"],
) -> list[Sums]:
    observed = np.isfinite(truth)
    count = observed.sum(3)
    shifted = truth - np.fmax.reduce(truth, 3, keepdims=True)  # exactly zero for a constant
    centred = shifted - (shifted.sum(3, where=observed) / count)[..., None]
    terms = prediction - truth, truth, centred
    return [count, *(np.square(term).sum(3, where=observed) for term in terms)]


@np.errstate(all="ignore")
def _root(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.sqrt(above / below)

"""A trained network on grids that it was not built for, where that costs little accuracy."""

import numpy as np
import xarray as xr
from jaxtyping import Bool

from widthlab.data.domain import Domain
from widthlab.data.functions import Values
from widthlab.data.masks import InputMasks
from widthlab.data.stored_layout import SPACE
from widthlab.errors import WidthlabError
from widthlab.evaluation.interpolation import (
    GridAxes,
    continued,
    interpolated,
    interpolated_inputs,
    same_grid,
)
from widthlab.evaluation.trained import TrainedNetwork

# The errors that a grid may add, as shares of the run's own, for a total below 1.25 times that.
_COARSE_SHARE = 0.25  # It adds up in full: a network and a coarse grid both smooth detail away.
_FINE_SHARE = 0.5  # It adds in squares, and is a rougher estimate.
_FEW_VALUES = 4


class OnAnyGrid:
    """Takes inputs with NaN in their gaps. All axes ascend."""

    def __init__(self, stored: xr.Dataset, overfit: float) -> None:
        """`overfit` is how many times the error on new functions exceeds the training error."""
        self.network, self.masks = TrainedNetwork(stored), InputMasks.from_attrs(stored.attrs)
        self.domain = self.network.domain
        self.channels = len(self.masks.means) if self.masks else self.domain.input_channels
        self._error = overfit * np.sqrt(stored.attrs["train_loss"])
        self._examples = None
        self._discrete = [False] * self.channels
        if "example_inputs" in stored:
            examples = np.moveaxis(stored["example_inputs"].values, 1, -1)
            self._examples = np.moveaxis(
                self.masks.undo(examples) if self.masks else examples, -1, 1
            )
            self._discrete = [
                len(np.unique(c)) <= _FEW_VALUES for c in self._examples.swapaxes(0, 1)
            ]

    def predict(
        self, inputs: Values, axes: GridAxes, domain: Domain, targets: GridAxes | None
    ) -> Values:
        """Outputs on the grid `targets`, or at the locations of `domain`, from inputs on `axes`."""
        moved = self._moved(inputs, axes, domain.input_axes)
        outputs = self._predictions(moved, domain)
        if not targets or same_grid(targets, domain.output_axes):
            return outputs
        placed, known = self._on(targets, outputs), self._known(inputs, targets)
        if known.all():
            return placed
        outside_gaps = self._outside_gaps(moved, outputs, domain)
        return np.where(known, self._on(targets, outside_gaps), placed)

    def require_fit(
        self, inputs: Values, axes: GridAxes, domain: Domain, targets: GridAxes | None
    ) -> None:
        """Refuse input `axes` and output `targets` on which the error would grow by much."""

        def predicted(inputs: Values, axes: GridAxes) -> Values:
            moved = self._moved(inputs, axes, domain.input_axes)
            return self._outside_gaps(moved, self._predictions(moved, domain), domain)

        trained = self.domain.input_axes
        self._require_cover(axes)
        if self._examples is not None:
            inputs = self._moved(self._examples, trained, axes)
            exact = predicted(self._examples, trained)
        elif all(
            np.diff(a).max() <= 1.001 * np.diff(t).min() for a, t in zip(axes, trained, strict=True)
        ):
            exact = predicted(inputs := inputs[:16], axes)
        else:
            raise WidthlabError(
                "This run keeps no inputs by which to judge a grid that is anywhere coarser than "
                "its own. Use a finer grid, or train it again."
            )
        misfit, fine = predicted(inputs, axes) - exact, 0.0
        if targets:
            known = self._known(inputs, targets)
            misfit = known * self._on(targets, misfit)
            # Splines of two degrees part by about half of what either misses.
            fine = 2 * self._size(known * (self._on(targets, exact) - self._on(targets, exact, 5)))
        coarse = self._size(misfit)
        if not np.hypot(coarse / _COARSE_SHARE, fine / _FINE_SHARE) <= self._error:
            added = np.hypot(coarse, fine) / self._error
            cause = (
                "is too coarse or too uneven for these inputs. Use more points, evenly spread"
                if coarse / _COARSE_SHARE >= fine / _FINE_SHARE
                else "asks for more detail than the training grid holds. Train on a finer grid"
            )
            raise WidthlabError(
                f"The grid of {_sizes(axes)} points {cause}, or use the training grid of "
                f"{_sizes(trained)}: this one would add an error of {added:.0%} of the run's own."
            )

    def _require_cover(self, axes: GridAxes) -> None:
        for name, given, trained in zip(SPACE, axes, self.domain.input_axes, strict=False):
            steps = np.diff(trained)[[0, -1]]
            missing = np.array([given[0] - trained[0], trained[-1] - given[-1]])
            slack = np.maximum(steps, np.median(np.diff(given))) / 2
            fits = (missing <= 1.001 * slack).all() and (-missing <= 1.001 * steps).all()
            if (period := self.domain.period) and name == "x":
                gap = period - np.ptp(given)
                fits = -1e-6 * period <= gap <= 1.001 * max(*steps, np.diff(given).max())
            if np.diff(given).max() > max(np.ptp(trained) / 3, 2 * np.diff(trained).max()):
                raise WidthlabError(
                    f"The grid is too coarse or too uneven: it skips over a third of {name}."
                )
            if not fits:
                raise WidthlabError(
                    f"The grid should cover the training domain and no more: {name} runs from "
                    f"{given[0]:.4g} to {given[-1]:.4g}, and in training from {trained[0]:.4g} to "
                    f"{trained[-1]:.4g}."
                )

    def _predictions(self, inputs: Values, domain: Domain) -> Values:
        """From inputs on the training grid."""
        if self.masks:
            inputs = np.moveaxis(self.masks.apply(np.moveaxis(inputs, 1, -1)), -1, 1)
        outputs = self.network.predict(np.ascontiguousarray(inputs), domain)
        return outputs.reshape(-1, *domain.output_shape)

    def _outside_gaps(self, inputs: Values, outputs: Values, domain: Domain) -> Values:
        """Without what the network says in the inputs' gaps, where it may be untrained."""
        if (known := self._known(inputs, domain.output_axes)).all():
            return outputs
        return continued(np.where(known, outputs, np.nan), len(domain.input_axes))

    def _known(self, inputs: Values, targets: GridAxes) -> Bool[np.ndarray, "..."]:
        """Which outputs on `targets` lie outside the inputs' gaps."""
        if inputs.shape[2:] != tuple(map(len, targets)):
            return np.ones(1, bool)
        known = np.isfinite(inputs).any(axis=1, keepdims=True)
        return known if self.domain.times is None else known[:, None]

    def _on(self, targets: GridAxes, outputs: Values, degree: int = 3) -> Values:
        return interpolated(outputs, self.domain.output_axes, targets, self.domain.period, degree)

    def _moved(self, inputs: Values, sources: GridAxes, targets: GridAxes) -> Values:
        if same_grid(sources, targets):
            return inputs
        return interpolated_inputs(inputs, sources, targets, self.domain.period, self._discrete)

    def _size(self, misfit: Values) -> float:
        """In the measure of the training loss, which standardises several channels."""
        squares = np.mean(misfit.reshape(*misfit.shape[:2], -1) ** 2, axis=(0, 2))
        std = self.network.output_scaling.std
        return float(np.sqrt(np.mean(squares / std**2 if len(std) > 1 else squares)))


def _sizes(axes: GridAxes) -> str:
    return " × ".join(str(len(axis)) for axis in axes)

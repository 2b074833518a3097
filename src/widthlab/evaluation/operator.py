"""A trained operator as a function of NumPy arrays, laid out as the user's own were."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Inexact
from numpy.typing import ArrayLike

from widthlab import store
from widthlab.data import stored_layout
from widthlab.data.domain import Axis, Domain, laid_over
from widthlab.data.functions import Values
from widthlab.data.stored_layout import SPACE, StoredLayout
from widthlab.errors import WidthlabError
from widthlab.evaluation.formats import upgraded
from widthlab.evaluation.interpolation import GridAxes, same_grid
from widthlab.evaluation.other_grids import OnAnyGrid
from widthlab.models import MODELS


def load(run: str | PathLike[str], factory: str | None = None) -> "Operator":
    """Load a file from `runs/`. A run of your own model needs its `factory` named again."""
    stored = upgraded(store.read(Path(run), "run"))
    architecture, model = json.loads(stored.attrs["architecture"]), stored.attrs["model"]
    if model not in MODELS and not factory:
        made_by = architecture.get("factory")
        raise WidthlabError(
            f"{run} was made by the code at {made_by}, and loading a file never runs code "
            f"on the file's word. If you trust it, pass factory={made_by!r}."
        )
    if factory and model in MODELS:
        raise WidthlabError(f"{run} is widthlab's own {model} and takes no factory.")
    architecture |= {"factory": factory} if factory else {}
    return Operator(stored.assign_attrs(architecture=json.dumps(architecture)), _overfit(Path(run)))


class Operator:
    """Call it with one input function, or a stack of them, laid out as the training inputs were."""

    def __init__(self, stored: xr.Dataset, overfit: float = 1.0) -> None:
        self._served = OnAnyGrid(stored, overfit)
        self.run, self.domain = self._served.network.run, self._served.domain
        self._input, self._output = stored_layout.from_attrs(stored.attrs) or _standard(self.domain)

    def __repr__(self) -> str:
        return f"<widthlab operator: {self.run.model} m={self.run.width} seed {self.run.seed}>"

    def __call__(
        self, u: ArrayLike, at: ArrayLike | None = None, grid: Sequence[ArrayLike] | None = None
    ) -> Inexact[np.ndarray, "..."]:
        """Predict the output functions, laid out as the training outputs were.

        `grid` gives the coordinates of `u`: a vector, or one for each of x, y and z. Without it, a
        new number of points is spread over the training domain. `at` gives locations for the
        output, (points,) or (points, coordinates) with time first, to a model that takes them.
        """
        u = np.asarray(u)
        given = None if grid is None else self._given(grid)
        inputs = self._stacked(u, given)
        axes = self._axes(inputs.shape[2:], given)
        domain = self.domain if at is None else self.domain.at(self._locations(at))
        if domain.scattered is not None and not domain.shared:
            raise WidthlabError("This operator learnt from scattered points: say where with `at`.")
        targets = None if domain.scattered is not None else self._targets(axes)
        if not self._is_known(axes):
            self._served.require_fit(inputs, axes, domain, targets)
        outputs = self._served.predict(inputs, axes, domain, targets)
        outputs = np.moveaxis(outputs, 1, -1) if domain.output_channels > 1 else outputs[:, 0]
        layout = self._output_layout(targets, given) if at is None else self._point_layout()
        return layout.from_standard(outputs.astype(self._precision(u)), self._input.is_single(u))

    def _given(self, grid: Sequence[ArrayLike]) -> GridAxes:
        count = len(self.domain.input_axes)
        with suppress(TypeError, ValueError, IndexError):
            axes = [np.asarray(axis, float) for axis in ([grid] if np.ndim(grid[0]) == 0 else grid)]
            if len(axes) == count and all(
                axis.ndim == 1 and np.isfinite(axis).all() and len(np.unique(axis)) == len(axis)
                for axis in axes
            ):
                return axes
        raise WidthlabError(
            f"The grid should be a vector of distinct coordinates for {', '.join(SPACE[:count])}."
        )

    def _stacked(self, u: np.ndarray, given: GridAxes | None) -> Values:
        if u.dtype.kind not in "biufc" or not u.size:
            raise WidthlabError(f"u should hold numbers, but is {u.dtype} of shape {u.shape}.")
        layout, channels = self._input, self._served.channels
        if given:
            layout = replace(layout, coordinates=dict(zip(SPACE, given, strict=False)))
        stack = layout.to_standard(u)
        stack = stack if stack.ndim > 1 + len(self.domain.input_axes) else stack[..., None]
        if stack.shape[-1] != channels:
            raise WidthlabError(
                f"u has shape {u.shape}, with {stack.shape[-1]} channels where training had "
                f"{channels}."
            )
        masks, known = self._served.masks, np.isfinite(stack)
        if not (masks.fits(stack) if masks else known).all():
            raise WidthlabError("u is not finite in a channel where no training input had gaps.")
        if not known.reshape(len(stack), -1, channels).any(axis=1).all():
            raise WidthlabError("u holds a function with no finite value in a channel.")
        return np.moveaxis(stack, -1, 1).astype(float)

    def _axes(self, sizes: tuple[int, ...], given: GridAxes | None) -> GridAxes:
        """The ascending coordinates of inputs that have so many points."""
        known = [self.domain.input_axes, _space(self._input)]
        if given:
            if sizes != tuple(map(len, given)):
                raise WidthlabError(f"The grid should be of u's size, {sizes}.")
            axes = [np.sort(axis) for axis in given]
            matches = (grid for grid in known if same_grid(grid, axes))
        else:
            axes = list(map(self._spread_over, known[1], sizes))
            matches = (grid for grid in known if sizes == tuple(map(len, grid)))
        if match := next(matches, None):
            return match
        if self._input.locations is not None or min(*sizes, *map(len, known[0])) < 2:
            raise WidthlabError(
                f"u has {sizes} points, but this operator takes {self.domain.input_shape[1:]}."
            )
        return axes

    def _spread_over(self, axis: Axis, size: int) -> Axis:
        if self.domain.period:
            return axis[0] + self.domain.period * np.arange(size) / size
        return np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(axis)), axis)

    def _is_known(self, axes: GridAxes) -> bool:
        return same_grid(axes, self.domain.input_axes) or same_grid(axes, _space(self._input))

    def _targets(self, axes: GridAxes) -> GridAxes:
        """The output's grid: as stored, as trained, or else that of the input."""
        trained = self.domain
        follows = len(axes) == len(trained.output_axes) and self._output.table is None
        if not follows or same_grid(axes, _space(self._input)):
            return _space(self._output)
        if same_grid(axes, trained.input_axes):
            return trained.output_axes
        maps = map(laid_over, trained.input_axes, trained.output_axes)
        return [factor * axis + shift for axis, (factor, shift) in zip(axes, maps, strict=True)]

    def _output_layout(self, targets: GridAxes | None, given: GridAxes | None) -> StoredLayout:
        """The stored layout, at the times that were trained and in the order of a given grid."""
        layout = self._output
        coordinates, table = dict(layout.coordinates), layout.table
        if self.domain.times is not None:
            if table is not None and "t" not in layout.axes:
                table = table[np.isin(coordinates["t"], self.domain.times)]
                table = table.argsort(axis=None).argsort().reshape(table.shape)
            coordinates["t"] = coordinates["t"][np.isin(coordinates["t"], self.domain.times)]
        for name, target, along in zip(SPACE, targets or (), given or (), strict=False):
            as_stored = np.array_equal(along.argsort(), self._input.coordinates[name].argsort())
            if len(along) == len(target) and not as_stored:
                coordinates[name] = along
        return replace(layout, coordinates=coordinates, table=table)

    def _point_layout(self) -> StoredLayout:
        axes = ("sample", "x", "channel")[: 2 + ("channel" in self._output.axes)]
        return StoredLayout(axes, {}, is_complex=self._output.is_complex)

    def _locations(self, at: ArrayLike) -> Float[np.ndarray, "point coordinate"]:
        if not self.run.settings.scattered:
            raise WidthlabError(f"The {self.run.model} takes no `at`: it answers on a grid.")
        at, coordinates = np.asarray(at, float), self.domain.bounds.shape[1]
        at = at.reshape(-1, 1) if at.ndim < 2 and coordinates == 1 else at
        if at.ndim != 2 or at.shape[1] != coordinates or not at.size:
            raise WidthlabError(f"at has shape {at.shape}; it should be (points, {coordinates}).")
        return at

    def _precision(self, u: np.ndarray) -> type:
        """That of the input, unless float32 would lose the output."""
        scaling = self._served.network.output_scaling
        fits = (np.abs(scaling.mean) < 1e3 * scaling.std) & (np.abs(np.log10(scaling.std)) < 30)
        return np.float32 if np.can_cast(u.real.dtype, np.float32) and fits.all() else np.float64


def _space(layout: StoredLayout) -> GridAxes:
    return [at for axis, at in layout.grid.items() if axis != "t"]


def _standard(domain: Domain) -> tuple[StoredLayout, StoredLayout]:
    def layout(axes: GridAxes, times: Axis | None, channels: int) -> StoredLayout:
        coordinates = ({} if times is None else {"t": times}) | dict(zip(SPACE, axes, strict=False))
        roles = ("sample", *(coordinates or "x"), *["channel"] * (channels > 1))
        return StoredLayout(roles, coordinates)

    return (
        layout(domain.input_axes, None, domain.input_channels),
        layout(domain.output_axes, domain.times, domain.output_channels),
    )


def _overfit(run: Path) -> float:
    """The run's validation error over its training error, if it still lies in its study."""
    with suppress(OSError, LookupError, ValueError):
        summary = pd.read_csv(run.absolute().parents[3] / "summary.csv", index_col="file")
        errors = summary.loc["/".join(run.absolute().parts[-4:])]
        return float(np.fmax(1, np.min(errors["validation_rel_l2"] / errors["train_rel_l2"])))
    return 1.0

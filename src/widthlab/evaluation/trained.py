"""A trained operator as a function of NumPy arrays, in the data's own units."""

import json
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from widthlab import store
from widthlab.data.domain import Axis, Domain, laid_over
from widthlab.data.functions import Scaling, Values
from widthlab.errors import WidthlabError
from widthlab.evaluation.formats import upgraded
from widthlab.kernels import scope
from widthlab.models import MODELS
from widthlab.models.model import Blueprint
from widthlab.models.network import At, build, rows_at_once
from widthlab.models.weights import model_tensors, restore_tensors


def load(run: str | PathLike[str], factory: str | None = None) -> "TrainedOperator":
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
    return TrainedOperator(stored.assign_attrs(architecture=json.dumps(architecture)))


class TrainedOperator:
    """Call it with one input function, or a stack of them, laid out like `u` in the data file."""

    def __init__(self, stored: xr.Dataset) -> None:
        labels = {name: stored.attrs[name] for name in ("model", "width", "seed")}
        self.run = run = Blueprint(**labels, architecture=json.loads(stored.attrs["architecture"]))
        self.domain = Domain.from_json(stored.attrs["domain"])
        self._model = build(run, self.domain).eval()
        restore_tensors(model_tensors(self._model), stored)
        self._input, self._output = (
            Scaling(stored[f"{side}_mean"].values, stored[f"{side}_std"].values)
            for side in ("input", "output")
        )

    def __repr__(self) -> str:
        return f"<widthlab operator: {self.run.model} m={self.run.width} seed {self.run.seed}>"

    def __call__(
        self, u: ArrayLike, at: ArrayLike | None = None, grid: Sequence[ArrayLike] | None = None
    ) -> Float[np.ndarray, "..."]:
        """Predict the output functions, laid out like `s` in the data file.

        A DON takes `at`: locations, (points,) or (points, coordinates) with time first. An FNO
        takes inputs at any resolution, on `grid` or else evenly spread over the training domain.
        """
        inputs, single = self._stacked(np.asarray(u, float))
        domain = self._regridded(inputs.shape[2:], grid)
        if at is not None:
            domain = domain.at(self._locations(np.asarray(at, float)))
        elif domain.scattered is not None and not domain.shared:
            raise WidthlabError("This DON learnt from scattered points: say where with `at`.")
        source = domain
        if domain.input_axes is not self.domain.input_axes:
            inputs = _interpolated(inputs, domain.input_axes, self.domain.input_axes, domain.period)
            source = self.domain
        outputs = self.predict(inputs, source).reshape(-1, *source.output_shape)
        if source is not domain:
            outputs = _interpolated(outputs, source.output_axes, domain.output_axes, domain.period)
        outputs = np.moveaxis(outputs, 1, -1) if domain.output_channels > 1 else outputs[:, 0]
        return outputs[0] if single else outputs

    @torch.no_grad()
    def predict(
        self,
        inputs: Values,
        domain: Domain,
        points: Int[np.ndarray, "n channel value"] | None = None,
    ) -> Float[np.ndarray, "n channel value"]:
        """Predict everywhere in `domain`, or at `points`, in the layout of `Functions`."""
        network, cpu = self._model, torch.device("cpu")
        network.aim(domain)
        scaled = torch.tensor(self._input.apply(inputs)).to(next(network.parameters()).real)
        wanted = None if points is None else torch.tensor(points).flatten(1)
        size = min(rows_at_once(network, None if wanted is None else wanted.shape[1], cpu), 1024)
        with scope.fast(cpu):
            parts = [
                network(scaled[rows], None if wanted is None else At(wanted[rows]))
                for rows in (slice(first, first + size) for first in range(0, len(inputs), size))
            ]
        outputs = torch.cat(parts).reshape(len(inputs), domain.output_channels, -1)
        return self._output.undo(outputs.numpy())

    def _stacked(self, u: np.ndarray) -> tuple[Values, bool]:
        channels, *grid = self.domain.input_shape
        one = (*grid, channels) if channels > 1 else tuple(grid)
        tail = u.shape[u.ndim - len(one) :]
        any_size = self.run.model == "fno" and tail[len(grid) :] == one[len(grid) :]
        if u.ndim - len(one) not in (0, 1) or not u.size or not (any_size or tail == one):
            sizes = ", at any resolution" if self.run.model == "fno" else ""
            raise WidthlabError(
                f"u has shape {u.shape}, but this {self.run.model} takes one function of shape "
                f"{one}{sizes}, or a stack of them along a first axis."
            )
        if not np.isfinite(u).all():
            raise WidthlabError("u holds values that are not finite; outside a domain, use 0.")
        stack = u.reshape(-1, *tail[: len(grid)], channels)
        return np.ascontiguousarray(np.moveaxis(stack, -1, 1)), u.ndim == len(one)

    def _regridded(self, sizes: tuple[int, ...], grid: Sequence[ArrayLike] | None) -> Domain:
        trained = self.domain
        if grid is None and sizes == trained.input_shape[1:]:
            return trained
        if self.run.model != "fno":
            raise WidthlabError("Only an FNO takes its inputs on another grid.")
        if grid is None:
            axes = tuple(map(self._spread_over, trained.input_axes, sizes))
        else:
            listed = [grid] if np.ndim(grid[0]) == 0 else grid
            axes = tuple(np.asarray(axis, float) for axis in listed)
        if [axis.shape for axis in axes] != [(size,) for size in sizes] or not all(
            len(axis) > 1 and (np.diff(axis) > 0).all() for axis in axes
        ):
            raise WidthlabError(f"The grid should be increasing, with two or more points: {sizes}.")
        maps = map(laid_over, trained.input_axes, trained.output_axes)
        moved = (factor * axis + shift for axis, (factor, shift) in zip(axes, maps, strict=True))
        return replace(trained, input_axes=axes, output_axes=tuple(moved))

    def _spread_over(self, axis: Axis, size: int) -> Axis:
        if self.domain.period:
            return axis[0] + self.domain.period * np.arange(size) / size
        return np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(axis)), axis)

    def _locations(self, at: np.ndarray) -> Float[np.ndarray, "point coordinate"]:
        coordinates = self.domain.bounds.shape[1]
        if self.run.model != "don":
            raise WidthlabError("Only a DON takes `at`; an FNO answers on the grid of its input.")
        at = at.reshape(-1, 1) if at.ndim < 2 and coordinates == 1 else at
        if at.ndim != 2 or at.shape[1] != coordinates or not at.size:
            raise WidthlabError(f"at has shape {at.shape}; it should be (points, {coordinates}).")
        return at


def _interpolated(
    values: Values, sources: Sequence[Axis], targets: Sequence[Axis], period: float | None
) -> Values:
    for dim, (source, target) in enumerate(zip(sources, targets, strict=True), -len(sources)):
        if period:
            source = np.append(source, source[0] + period)
            values = values.take(range(len(source)), dim, mode="wrap")
        values = CubicSpline(source, values, dim, "periodic" if period else "not-a-knot")(target)
    return values

"""Predictions beside the data, for every layout of outputs: the paper's figures 5 to 10."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.reporting.style import width_colours
from widthlab.reporting.wording import percent
from widthlab.studies.width.analysis.results import Results
from widthlab.studies.width.figures.panels import finish

_PAPER_WIDTHS = [10, 50, 500]
_MAX_CHANNELS = 4
_DATA_LINE: dict[str, Any] = {"color": "0.72", "linewidth": 3.2}
_DIFFERENCE = "data − prediction"


@dataclass(frozen=True)
class Case:
    """One function and one run's prediction for it."""

    title: str
    colour: str
    diverged: bool
    values: xr.Dataset
    """s, prediction and difference by output_channel, with the places to draw as coordinates."""

    @property
    def places(self) -> list[str]:
        return self.values.attrs["places"]


def solutions(results: Results) -> Figure:
    """The function chosen by seed, as the first seed predicts it at up to three widths."""
    results = results.where(seed=results.runs.seed.min())
    runs, widths = results.runs.set_index("width", drop=False), results.widths
    shown = sorted({widths[0], widths[(len(widths) - 1) // 2], widths[-1]})
    if shown[::2] == _PAPER_WIDTHS[::2] and _PAPER_WIDTHS[1] in widths:
        shown = _PAPER_WIDTHS
    cases = [_case(results, runs.loc[width], "shown", f"$m$ = {width}") for width in shown]
    if len(cases[0].places) > 1:
        cases = cases[:: max(1, len(cases) - 1)]
    return _draw(results, cases, "a test function")


def typical_and_worst(results: Results) -> Figure:
    """One run's test functions of median and of largest error."""
    run = results.runs.iloc[0]
    cases = [_case(results, run, name, name) for name in ("typical", "worst")]
    return _draw(results, cases, f"$m$ = {run.width}")


def _case(results: Results, run: pd.Series, example: str, name: str) -> Case:
    stored = results.example(run, example)
    predicted = stored.prediction.where(np.isfinite(stored.prediction) & stored.s.notnull())
    values = xr.Dataset({"s": stored.s, "prediction": predicted}).astype(float)
    values["difference"] = values.s - values.prediction
    if "output_channel" not in values.dims:
        values = values.expand_dims("output_channel")
    places, parts = [dim for dim in stored.s.dims if dim != "output_channel"], []
    if "location" in stored:
        places = [f"coordinate {axis + 1}" for axis in range(min(2, stored.sizes["axis"]))]
        located = zip(places, stored.location.values.T, strict=False)
        values = values.assign_coords({place: ("point", at) for place, at in located})
        values = values.isel(point=values[places[0]].notnull()).sortby(places[0])
        parts += ["projected on two coordinates"] * (stored.sizes["axis"] > 2)
    elif len(places) == 3 or values.sizes.get("t") == 1:
        values, places = values.isel(t=-1), places[1:]
        parts.append(f"at t = {float(values.t):.3g}")
    if (channels := values.sizes["output_channel"]) > _MAX_CHANNELS:
        values = values.isel(output_channel=slice(_MAX_CHANNELS))
        parts.append(f"{_MAX_CHANNELS} of {channels} channels")
    outcome = "diverged" if run.diverged else f"error {percent(float(stored.example_rel_l2))}"
    colour = width_colours(results.widths)[run.width]
    values = values.assign_attrs(places=places, parts=parts)
    return Case(f"{name}, {outcome}", colour, run.diverged, values)


def _draw(results: Results, cases: list[Case], subject: str) -> Figure:
    first = cases[0]
    channels, curves = first.values.sizes["output_channel"], len(first.places) == 1
    rows, columns = (2, len(cases)) if curves else (len(cases), 3)
    size = max(5.5, 3 * columns), 0.8 + channels * (3.2 if curves else 2.4 * rows)
    figure = Figure(figsize=size, layout="constrained")
    heights = [2.2, 1] * channels if curves else None
    panels = figure.subplots(
        rows * channels, columns, squeeze=False, sharex=True, height_ratios=heights
    )
    for channel, block in enumerate(np.split(panels, channels)):
        part = [replace(case, values=case.values.isel(output_channel=channel)) for case in cases]
        (_curves if curves else _fields)(block, part, f"s[{channel}]" if channels > 1 else "s")
    for axes in panels[-1]:
        axes.set_xlabel(_axis_name(first.places[first.places[0] == "t"]))
    keys = [
        Line2D([], [], label="data", **_DATA_LINE),
        Line2D([], [], label="prediction", color="0.1", linestyle="--"),
    ]
    title = [results.subject, subject]
    return finish(figure, results, ", ".join(title + first.values.parts), keys if curves else [])


def _curves(panels: np.ndarray, cases: list[Case], symbol: str) -> None:
    """A column per case: both curves, and below them their difference."""
    low, high, misfit = _ranges(cases)
    margin = 0.06 * (high - low)
    for (upper, lower), case in zip(panels.T, cases, strict=True):
        x = case.values[case.places[0]]
        # A point between two masked ones has no line to show it.
        dots = {"marker": "."} if "point" in x.dims or case.values.s.isnull().any() else {}
        upper.plot(x, case.values.s, **_DATA_LINE, **dots)
        upper.plot(x, case.values.prediction, "--", color=case.colour, markersize=3, **dots)
        upper.set(title=case.title, ylim=(low - margin, high + margin))
        lower.axhline(0, color="0.72", linewidth=0.7)
        lower.plot(x, case.values.difference, color=case.colour, markersize=3, **dots)
        lower.set_ylim(-1.1 * misfit, 1.1 * misfit)
    panels[0, 0].set_ylabel(symbol)
    panels[1, 0].set_ylabel(_DIFFERENCE.replace("− ", "−\n"))
    for axes in panels[:, 1:].flat:
        axes.tick_params(labelleft=False)


def _fields(panels: np.ndarray, cases: list[Case], symbol: str) -> None:
    """A row per case: data, prediction and difference, on scales that all rows share."""
    low, high, misfit = _ranges(cases)
    values = ScalarMappable(Normalize(low, high), "viridis")
    differences = ScalarMappable(Normalize(-misfit, misfit), "RdBu_r")
    scales = {"s": values, "prediction": values, "difference": differences}
    for row, case in zip(panels, cases, strict=True):
        across, up = case.places[::-1] if case.places[0] == "t" else case.places
        for axes, (name, scale) in zip(row, scales.items(), strict=True):
            _field(axes, case.values[name], across, up, scale)
            axes.tick_params(labelleft=axes is row[0])
        row[0].set(title="data", ylabel=_axis_name(up))
        row[1].set_title(f"prediction\n{case.title}")
        row[2].set_title(_DIFFERENCE)
    figure, aspect = panels[0, 0].figure, 14 * len(cases)
    figure.colorbar(values, ax=panels[:, :2], label=symbol, aspect=aspect, pad=0.02)
    figure.colorbar(differences, ax=panels[:, 2], aspect=aspect)


def _field(axes: Axes, field: xr.DataArray, across: str, up: str, scale: ScalarMappable) -> None:
    colours: dict[str, Any] = {"norm": scale.norm, "cmap": scale.cmap, "rasterized": True}
    axes.set_facecolor("0.85")  # shows where a value is masked
    if "point" in field.dims:
        size = np.clip(6000 / field.size, 2, 30)
        axes.scatter(field[across], field[up], size, field, linewidths=0, **colours)
    else:
        axes.pcolormesh(field[across], field[up], field.transpose(up, across), **colours)


def _ranges(cases: list[Case]) -> tuple[float, float, float]:
    """The lowest and highest value and the largest difference, which no diverged run stretches."""
    sound = [case.values for case in cases if not case.diverged]
    shown = [case.values.s for case in cases] + [values.prediction for values in sound]
    pooled = pd.Series(np.concatenate(shown, axis=None))
    low, high = np.nan_to_num([pooled.min(), pooled.max()])  # a whole channel may be masked
    if low == high:
        low, high = low - 1, high + 1
    misfit = max((float(abs(values.difference).max()) for values in sound), default=0)
    return low, high, misfit if misfit > 0 else high - low


def _axis_name(place: str) -> str:
    return place.removesuffix("_out")

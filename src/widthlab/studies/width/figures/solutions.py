"""Predictions beside the data, for every layout of outputs: the paper's figures 5 to 10."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.data.layout import channel_names, grid_dims
from widthlab.paper.figures import SOLUTION_WIDTHS
from widthlab.reporting.panels import finish
from widthlab.reporting.results import Results
from widthlab.reporting.style import width_colours
from widthlab.reporting.wording import mishaps, percent

_MAX_CHANNELS = 4
_DATA_LINE: dict[str, Any] = {"color": "0.72", "linewidth": 3.2}
_DIFFERENCE = "data − prediction"


@dataclass(frozen=True)
class View:
    """One channel of one run's prediction for one function, along a line or on a plane."""

    title: str
    colour: str
    ok: bool
    symbol: str
    values: xr.Dataset
    """s, prediction and difference."""
    places: list[str]
    """The coordinates of `values` that are drawn across and, for a plane, up."""
    cut: str
    """Where the other coordinates are fixed."""


def solutions(results: Results) -> Figure:
    """The first test function at up to three widths, each by its first seed that did not fail."""
    failed = results.runs.status == "failed"
    runs = results.runs[~failed].sort_values(["width", "seed"]).drop_duplicates("width")
    if runs.empty:
        figure = Figure(figsize=(5.5, 2), layout="constrained")
        figure.text(0.5, 0.5, mishaps(results.runs).replace(", ", "\n"), ha="center", va="center")
        return finish(figure, results, f"{results.subject}: no prediction")
    widths = runs.width.tolist()
    shown = [widths[0], widths[(len(widths) - 1) // 2], widths[-1]]
    if shown[::2] == SOLUTION_WIDTHS[::2] and SOLUTION_WIDTHS[1] in widths:
        shown = SOLUTION_WIDTHS
    runs = runs[runs.width.isin(shown)]
    cases = [_views(results, run, "shown", f"$m$ = {run.width}") for _, run in runs.iterrows()]
    if len(cases[0][0][0].places) > 1:
        cases = cases[:: max(1, len(cases) - 1)]
    lost = mishaps(results.runs[~results.runs.width.isin(widths)])
    return _draw(replace(results, runs=runs), cases, "a test function" + f"\n{lost}" * bool(lost))


def typical_and_worst(results: Results) -> Figure:
    """One run's test functions of median and of largest error."""
    run = results.runs.iloc[0]
    cases = [_views(results, run, name, name) for name in ("typical", "worst")]
    return _draw(results, cases, f"$m$ = {run.width}")


def _views(results: Results, run: pd.Series, example: str, name: str) -> tuple[list[View], str]:
    """What is drawn of one example, and a note on what is left out."""
    stored = results.evaluation(run).sel(example=example, drop=True)
    predicted = stored.prediction.where(np.isfinite(stored.prediction) & stored.s.notnull())
    values = xr.Dataset({"s": stored.s, "prediction": predicted}).astype(float)
    values["difference"] = values.s - values.prediction
    names, places, note = channel_names(stored.s), grid_dims(stored.s), ""
    cuts: list[dict[str, int]] = [{}]
    if "location" in stored:
        places = [f"coordinate {axis + 1}" for axis in range(min(2, stored.sizes["axis"]))]
        located = zip(places, stored.location.values.T, strict=False)
        values = values.assign_coords({place: ("point", at) for place, at in located})
        values = values.isel(point=values[places[0]].notnull()).sortby(places[0])
        note = ", projected on two coordinates" * (stored.sizes["axis"] > 2)
    else:
        cuts = _cuts({place: values.sizes[place] for place in places})[: 1 if names[1:] else None]
    if len(names) > _MAX_CHANNELS:
        note += f", {_MAX_CHANNELS} of {len(names)} channels"
    colour, views = width_colours(results.widths)[run.width], []
    for (channel, label), cut in product(enumerate(names[:_MAX_CHANNELS]), cuts):
        error = float(stored.example_scaled_rmse[channel])
        outcome = f"error {percent(error)}" if run.ok else run.status
        part = values.isel(cut | {"output_channel": channel}, missing_dims="ignore")
        views.append(
            View(
                f"{name}, {outcome}",
                colour,
                run.ok,
                "s" if len(names) == 1 else f"s[{label}]" if label.isdecimal() else label,
                part,
                sorted((place for place in places if place not in cut), key="t".__eq__),
                ", ".join(f"{_axis_name(place)} = {float(part[place]):.3g}" for place in cut),
            )
        )
    return views, note


def _cuts(sizes: dict[str, int]) -> list[dict[str, int]]:
    """Indices that leave a line or a plane: the last time, and the middle planes of a volume."""
    free = [place for place, size in sizes.items() if size > 1] or list(sizes)[-1:]
    if len(free) > 2 and "t" in free:
        free.remove("t")
    fixed = {place: -1 for place in sizes if place not in free}
    return [fixed | {place: sizes[place] // 2} for place in free[::-1]] if free[2:] else [fixed]


def _draw(results: Results, cases: list[tuple[list[View], str]], subject: str) -> Figure:
    """A block of panels for each view, in which all cases share their scales."""
    blocks = [list(views) for views in zip(*(views for views, _ in cases), strict=True)]
    curves = len(blocks[0][0].places) == 1
    rows, columns = (2, len(cases)) if curves else (len(cases), 3)
    size = max(5.5, 3 * columns), 0.8 + len(blocks) * (3.2 if curves else 2.4 * rows)
    figure = Figure(figsize=size, layout="constrained")
    heights = [2.2, 1] * len(blocks) if curves else None
    panels = figure.subplots(rows * len(blocks), columns, squeeze=False, height_ratios=heights)
    for block, views in zip(np.split(panels, len(blocks)), blocks, strict=True):
        for axes in block.flat[1:]:
            axes.sharex(block[0, 0])
        (_curves if curves else _fields)(block, views)
        for axes in block[:-1].flat:
            axes.tick_params(labelbottom=False)
        for axes in block[-1]:
            axes.set_xlabel(_axis_name(views[0].places[0]))
    keys = [
        Line2D([], [], label="data", **_DATA_LINE),
        Line2D([], [], label="prediction", color="0.1", linestyle="--"),
    ]
    cut = blocks[0][0].cut if curves else ""
    title = f"{results.subject}{f' at {cut}' * bool(cut)}{cases[0][1]}, {subject}"
    return finish(figure, results, title, keys if curves else [])


def _curves(panels: np.ndarray, views: list[View]) -> None:
    """A column per case: both curves, and below them their difference."""
    low, high, misfit = _ranges(views)
    margin = 0.06 * (high - low)
    for (upper, lower), view in zip(panels.T, views, strict=True):
        x = view.values[view.places[0]]
        # A point without a neighbour has no line to show it.
        apart = "point" in x.dims or x.size == 1 or view.values.s.isnull().any()
        dots = {"marker": "."} if apart else {}
        upper.plot(x, view.values.s, **_DATA_LINE, **dots)
        upper.plot(x, view.values.prediction, "--", color=view.colour, markersize=3, **dots)
        upper.set(title=view.title, ylim=(low - margin, high + margin))
        lower.axhline(0, color="0.72", linewidth=0.7)
        lower.plot(x, view.values.difference, color=view.colour, markersize=3, **dots)
        lower.set_ylim(-1.1 * misfit, 1.1 * misfit)
    panels[0, 0].set_ylabel(views[0].symbol, parse_math=False)
    panels[1, 0].set_ylabel(_DIFFERENCE.replace("− ", "−\n"))
    for axes in panels[:, 1:].flat:
        axes.tick_params(labelleft=False)
        axes.yaxis.offsetText.set_visible(False)


def _fields(panels: np.ndarray, views: list[View]) -> None:
    """A row per case: data, prediction and difference, on scales that all rows share."""
    low, high, misfit = _ranges(views)
    values = ScalarMappable(Normalize(low, high), "viridis")
    differences = ScalarMappable(Normalize(-misfit, misfit), "RdBu_r")
    scales = {"s": values, "prediction": values, "difference": differences}
    for row, view in zip(panels, views, strict=True):
        across, up = view.places
        for axes, (name, scale) in zip(row, scales.items(), strict=True):
            _field(axes, view.values[name], across, up, scale)
            axes.tick_params(labelleft=axes is row[0])
        row[0].set(title="data" + f" at {view.cut}" * bool(view.cut), ylabel=_axis_name(up))
        row[1].set_title(f"prediction\n{view.title}")
        row[2].set_title(_DIFFERENCE)
    figure, aspect = panels[0, 0].figure, 14 * len(views)
    bar = figure.colorbar(values, ax=panels[:, :2], aspect=aspect, pad=0.02)
    bar.set_label(views[0].symbol, parse_math=False)
    figure.colorbar(differences, ax=panels[:, 2], aspect=aspect)


def _field(axes: Axes, field: xr.DataArray, across: str, up: str, scale: ScalarMappable) -> None:
    colours: dict[str, Any] = {"norm": scale.norm, "cmap": scale.cmap, "rasterized": True}
    axes.set_facecolor("0.85")  # shows where a value is masked
    if "point" in field.dims:
        size = np.clip(6000 / field.size, 2, 30)
        axes.scatter(field[across], field[up], size, field, linewidths=0, **colours)
    else:
        axes.pcolormesh(field[across], field[up], field.transpose(up, across), **colours)


def _ranges(views: list[View]) -> tuple[float, float, float]:
    """The lowest and highest value and the largest difference. Only runs that are ok count."""
    sound = [view.values for view in views if view.ok]
    shown = [view.values.s for view in views] + [values.prediction for values in sound]
    pooled = pd.Series(np.concatenate(shown, axis=None))
    low, high = np.nan_to_num([pooled.min(), pooled.max()])  # a whole channel may be masked
    if low == high:
        low, high = low - 1, high + 1
    misfit = max((float(abs(values.difference).max()) for values in sound), default=0)
    return low, high, misfit if misfit > 0 else high - low


def _axis_name(place: str) -> str:
    return place.removesuffix("_out")

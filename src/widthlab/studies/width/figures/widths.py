"""What width buys and what it costs: final losses and errors, with their range over seeds."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.reporting import panels as shared
from widthlab.reporting.results import Results
from widthlab.reporting.style import width_colours
from widthlab.reporting.wording import (
    LOSS,
    MEASURES,
    TEST,
    VALIDATION,
    model_title,
    percent,
    plain,
    scientific,
)
from widthlab.studies.width.analysis.series import at_best_rates, rate_sweeps, width_series

_ROWS = LOSS, TEST
_COSTS = {"width": "width $m$", "parameters": "parameters", "seconds": "seconds of training"}
_BASELINES = {"mean": ("mean predictor", ":"), "linear": ("least squares", "-.")}
_OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_SHAPES = [("o", "-"), ("s", "--"), ("^", ":"), ("D", "-.")]
_FAR = 30  # a baseline this many times below every run would squash them, and is only named


def widths(results: Results, costs: tuple[str, ...] = ("width", "parameters")) -> Figure:
    """One problem: a row per measure, a column per cost, a line per model and series."""
    figure = Figure(figsize=(3.6 + 1.8 * len(costs), 5.6), layout="constrained")
    panels = figure.subplots(2, len(costs), sharex="col", sharey="row")
    keys: list[Artist] = []
    colours: dict[str, str] = {}
    palette = cycle(_OKABE_ITO)
    for model, (marker, line) in zip(results.runs.model.unique(), cycle(_SHAPES)):
        for name, runs in width_series(results.where(model=model)).items():
            label = model_title(model) + f", {name}" * results.has_variants
            if (coloured := name if results.has_variants else model) not in colours:
                colours[coloured] = next(palette)
            style: dict[str, Any] = {"color": colours[coloured], "marker": marker, "ls": line}
            keys.append(Line2D([], [], label=label, markersize=4, **style))
            for row, measure in zip(panels, _ROWS, strict=True):
                for axes, cost in zip(row, costs, strict=True):
                    shared.bars(axes, runs, cost, measure, "width", **style)
    keys += _baselines(panels[1], results)
    for axes, measure in zip(panels[:, 0], _ROWS, strict=True):
        name, write = MEASURES[measure]
        axes.set_ylabel(name)
        shared.log_y(axes, write)
    figure.align_ylabels()
    shared.ticks_at(panels[1, 0], results.runs.width, str)
    for axes, cost in zip(panels[1], costs, strict=True):
        axes.set_xlabel(_COSTS[cost])
        if cost != "width":
            paid = results.runs[cost].clip(lower=1e-3).dropna()
            paid = paid if len(paid) else np.ones(1)  # every run failed
            axes.set(xscale="log", xlim=(paid.min() / 1.4, paid.max() * 1.4))
            shared.log_ticks(axes.xaxis, plain if cost == "seconds" else scientific)
    title = shared.seeds_title(results.title(results.problem.name), results.runs)
    return shared.finish(figure, results, title, keys + shared.status_keys(results))


def rates(results: Results) -> Figure:
    """One model and problem: each width's validation error against the rate, and its best rate."""
    sweeps, colours = rate_sweeps(results), width_colours(results.widths)
    figure, panels = shared.panel_grid(len(sweeps), sharey=True)
    ring: dict[str, Any] = {"marker": "o", "markersize": 10, "fillstyle": "none", "linestyle": ""}
    for axes, (name, sweep) in zip(panels, sweeps.items(), strict=True):
        for width, runs in sweep.groupby("width"):
            rate, error, colour = "learning_rate", VALIDATION, colours[width]
            shared.bars(axes, runs, rate, error, rate, color=colour, marker="o")
            best = at_best_rates(runs).query("ok")
            axes.plot(best[rate].median(), best[error].median(), color=colour, **ring)
        shared.ticks_at(axes, sweep.learning_rate, scientific)
        axes.set(title=name.rpartition(", ")[0], xlabel="learning rate")
    shared.log_y(panels[0], percent)
    panels[0].set_ylabel("validation error")
    keys = [*shared.width_keys(results), Line2D([], [], color="0.2", label="best rate", **ring)]
    title = shared.seeds_title(results.subject, results.runs)
    return shared.finish(figure, results, title, keys + shared.status_keys(results))


def _baselines(panels: list[Axes], results: Results) -> list[Artist]:
    keys: list[Artist] = []
    for prefix, (name, line) in _BASELINES.items():
        if np.isfinite(error := results.problem[f"{prefix}_scaled_rmse"]):
            drawn = not 0 <= _FAR * error < results.runs[TEST].min() < np.inf
            style: dict[str, Any] = {"color": "0.45", "linewidth": 1, "linestyle": line}
            for axes in panels if drawn else []:
                axes.axhline(error, **style)
            label = f"{name}: {percent(error)}" + ", off the axis" * (not drawn)
            keys.append(Line2D([], [], label=label, **style))
    return keys

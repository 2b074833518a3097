"""The theory's quantities along gradient descent."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widthlab.reporting.panels import seeds_title
from widthlab.reporting.style import width_colours
from widthlab.studies.theory.analysis.checks import Measurements
from widthlab.studies.theory.analysis.table import column
from widthlab.studies.theory.figures.panels import (
    REFERENCE_LINE,
    main_problem,
    reading_name,
    seed_band,
)
from widthlab.studies.theory.settings import ARCHITECTURES

_NETWORK = ["model", "activation", "first_layer"]


def curvature(measured: Measurements) -> Figure:
    rows = _trained(measured, one_problem=True)
    quantities = {
        "loss": rows.loss,
        "α, measured": rows.alpha_step,
        "α, the theorem's bound": rows.alpha_plug_in,
        "β, running maximum": rows.beta_step,
        "α/β, measured": rows.alpha_step / rows.beta_step,
    }
    figure, panels = _along_training(rows, quantities, measured)
    for axes in panels[[0, 3]].flat:
        axes.set_yscale("log")
    for axes in panels[[1, 2, 4]].flat:
        axes.axhline(0, **REFERENCE_LINE)
    for axes in panels[[1, 2]].flat:
        axes.set_yscale("symlog", linthresh=0.1)
        axes.autoscale(axis="y")
    return figure


def distance(measured: Measurements) -> Figure:
    rows = _trained(measured, one_problem=True)
    quantities = {
        r"hidden layers: $\rho/\sqrt{m}$": rows.hidden_radius / np.sqrt(rows.width),
        r"last layer: $\rho_1$": rows.output_radius,
    }
    figure, panels = _along_training(rows, quantities, measured)
    for axes in panels[0]:
        axes.axhline(1, **REFERENCE_LINE)
    panels[0, 0].annotate("limit of Remarks 5, 7", (0, 1), (0, 3), textcoords="offset points")
    return figure


def contraction(measured: Measurements) -> Figure:
    rows, colours = _trained(measured, one_problem=False), _colours(measured)
    models = rows.groupby("model")
    figure = Figure(figsize=(4.2 * len(models), 4.4), layout="constrained")
    for axes, (model, steps) in zip(
        figure.subplots(1, len(models), squeeze=False).flat, models, strict=True
    ):
        applies = steps[column(steps, "promised_decrease_upper") > 0]
        for width, part in applies.groupby("width"):
            least, most = part.promised_decrease_lower, part.promised_decrease_upper
            axes.hlines(part.decrease, least, most, color=colours[width], linewidth=0.7)
            axes.plot(most, part.decrease, "o", color=colours[width], markersize=3)
        axes.plot([1e-30, 1], [1e-30, 1], scalex=False, scaley=False, **REFERENCE_LINE)
        limits = np.nanmin([column(applies, "promised_decrease_upper").min() / 5, 0.1]), 1
        axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits, aspect="equal")
        axes.set_title(
            f"{ARCHITECTURES[model].title}: α > 0 at {len(applies)} of {len(steps)} steps"
        )
        axes.set_xlabel("share of the loss that Theorem 1 promises")
        axes.set_ylabel("share of the loss that the step removes")
    _name_widths(figure, measured, "One step; each bar brackets the unknown infimum")
    return figure


def _trained(measured: Measurements, one_problem: bool) -> pd.DataFrame:
    rows = measured.points[measured["decrease"].notna()]
    return rows[rows.problem == main_problem(rows)] if one_problem else rows


def _along_training(
    rows: pd.DataFrame, quantities: Mapping[str, pd.Series], measured: Measurements
) -> tuple[Figure, np.ndarray]:
    """A row of panels per quantity, a column per network, a curve per width."""
    networks, colours = rows.groupby(_NETWORK), _colours(measured)
    size = max(1 + 1.8 * len(networks), 6), 1.3 + 1.55 * len(quantities)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(
        len(quantities), len(networks), sharex=True, sharey="row", squeeze=False
    )
    for stack, ((model, *reading), network) in zip(panels.T, networks, strict=True):
        for axes, values in zip(stack, quantities.values(), strict=True):
            for width, part in network.groupby("width"):
                seed_band(axes, part.assign(y=values), "step", "y", colours[width], marker=".")
        stack[0].set_title(f"{ARCHITECTURES[model].title}, {reading_name(*reading)}")
        stack[-1].set_xlabel("step")
    for axes, name in zip(panels[:, 0], quantities, strict=True):
        axes.set_ylabel(name)
    panels[0, 0].set_xscale("symlog", linthresh=1, linscale=0.5)
    panels[0, 0].set_xlim(-0.3, 1.5 * rows.step.max())
    title = seeds_title(f"Gradient descent on {rows.problem.iloc[0]}", rows)
    _name_widths(figure, measured, title)
    return figure, panels


def _colours(measured: Measurements) -> dict[int, str]:
    return width_colours(_trained(measured, one_problem=False).width)


def _name_widths(figure: Figure, measured: Measurements, title: str) -> None:
    keys = [
        Line2D([], [], color=colour, marker=".", label=f"$m$ = {width}")
        for width, colour in _colours(measured).items()
    ]
    figure.legend(handles=keys, title=title, loc="outside upper center", ncols=6)

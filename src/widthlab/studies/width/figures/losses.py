"""Training loss against steps: the paper's figures 1 and 2."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widthlab.reporting.panels import (
    MARKS,
    band,
    finish,
    log_ticks,
    mark_top,
    panel_grid,
    seeds_title,
    status_keys,
    step_axis,
    width_keys,
)
from widthlab.reporting.results import Results
from widthlab.reporting.style import width_colours
from widthlab.reporting.wording import mishaps, model_title, scientific

_HEADROOM = 100  # how far above the first losses the axis follows a run that blows up


def losses(results: Results) -> Figure:
    """One model and variant: a panel per problem."""
    panels = {
        results.title(name): results.where(problem=name).runs for name in results.problem_order
    }
    return _loss_panels(results, panels, model_title(results.runs.model.iloc[0]), sharey=False)


def variant_losses(results: Results) -> Figure:
    """One model and problem: a panel per variant."""
    panels = dict(list(results.runs.groupby("variant", sort=False)))
    return _loss_panels(results, panels, results.subject, sharey=True)


def _loss_panels(
    results: Results, named: dict[str, pd.DataFrame], subject: str, sharey: bool
) -> Figure:
    figure, panels = panel_grid(len(named), sharey=sharey)
    for axes, (title, runs) in zip(panels, named.items(), strict=True):
        limits = _limits(results.history(results.runs if sharey else runs))
        axes.set(yscale="log", ylim=limits, title=title)
        step_axis(axes)
        _curves(axes, results, runs)
    for axes in panels[::3]:
        axes.set_ylabel("training loss")
    keys = width_keys(results) + status_keys(results)
    title = seeds_title(subject, results.runs)
    return finish(figure, results, title, keys)


def _limits(history: pd.DataFrame) -> tuple[float, float]:
    drawable = history.where(np.isfinite(history) & (history > 0)).dropna(how="all")
    if drawable.empty:
        return 0.1, 10
    highest = min(drawable.max(axis=None), _HEADROOM * drawable.iloc[0].max())
    return drawable.min(axis=None) / 1.5, highest * 1.5


def _curves(axes: Axes, results: Results, runs: pd.DataFrame) -> None:
    colours, top = width_colours(results.widths), axes.get_ylim()[1]
    for width, seeds in runs.groupby("width"):
        band(axes, results.history(seeds[seeds.ok]), colours[width], linewidth=1)
        for index, run in seeds[~seeds.ok & (seeds.status != "failed")].iterrows():
            # The loss that ended a run may be NaN; its mark then sits on the top edge.
            curve = results.history(seeds.loc[[index]])[index]
            curve[int(run.steps)] = last = min(curve.get(int(run.steps), top), top)
            axes.plot(curve.clip(upper=top), ":", color=colours[width], linewidth=0.9)
            axes.plot(run.steps, last, MARKS[run.status], color=colours[width], clip_on=False)
        if "failed" in seeds.status.values:
            mark_top(axes, [0], "failed", colours[width])
    if lost := mishaps(runs):
        axes.set_xlabel("step\n" + lost.replace(", ", "\n"))
    axes.set_xlim(0, max(training["steps"] for training in runs.training))
    axes.grid(axis="y", color="0.92", linewidth=0.6)
    axes.set_axisbelow(True)
    log_ticks(axes.yaxis, scientific)

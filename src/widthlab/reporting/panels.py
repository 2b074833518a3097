"""Pieces that figures share: axes, curves over seeds, legends and the footer."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from widthlab.reporting.results import Results
from widthlab.reporting.style import add_footer, width_colours
from widthlab.reporting.wording import Format, listed, model_title

_ROUND = [1, 2, 5, 10]
MARKS = {"diverged": "x", "collapsed": "+", "failed": "$?$"}
"""For each status but ok."""


def panel_grid(count: int, columns: int = 3, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """`count` panels, in rows of at most `columns`."""
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Figure(figsize=(max(5.5, 3 * columns), 0.9 + 2.4 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def log_ticks(axis: Axis, write: Format) -> None:
    """Label a log axis whose limits are final, and about a factor of two or more apart."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    multiples = (1,) if decades > 2 else (1, 3) if decades > 1.5 else (1, 2, 5)
    even = MaxNLocator(4, steps=_ROUND)
    locator = LogLocator(subs=multiples, numticks=8) if decades > 0.8 else even
    axis.set(major_locator=locator, minor_locator=NullLocator())
    axis.set_major_formatter(lambda value, _: write(value))


def log_y(axes: Axes, write: Format) -> None:
    """A log y axis around what was drawn, which is nothing where no run is ok."""
    drawn = [sharing.dataLim for sharing in axes.get_shared_y_axes().get_siblings(axes)]
    lowest, highest = min(box.minposy for box in drawn), max(box.y1 for box in drawn)
    if not lowest <= highest:
        lowest = highest = 1
    ratio = highest / lowest
    margin = max(ratio**0.08, (2 / ratio) ** 0.5)
    axes.set(ylim=(lowest / margin, highest * margin), yscale="log")
    log_ticks(axes.yaxis, write)


def step_axis(axes: Axes) -> None:
    axes.set_xlabel("step")
    ticks = MaxNLocator(4, steps=_ROUND, integer=True)
    axes.xaxis.set(major_locator=ticks, major_formatter="{x:,.0f}")


def ticks_at(axes: Axes, values: pd.Series, write: Format) -> None:
    """A log x axis with a tick at each value that was run."""
    ticks = sorted(set(values))
    axes.set(xscale="log", xlim=(ticks[0] / 1.25, ticks[-1] * 1.25))
    axes.set_xticks(ticks, map(write, ticks), rotation=45 * (len(ticks) > 6))
    axes.xaxis.set_minor_locator(NullLocator())


def band(axes: Axes, history: pd.DataFrame, colour: str, **style: Any) -> None:
    """The median over the columns of `history`, and their range."""
    low, high = history.min(axis=1), history.max(axis=1)
    axes.fill_between(history.index, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(history.index, history.median(axis=1), color=colour, **style)


def bars(axes: Axes, runs: pd.DataFrame, x: str, y: str, by: str, **style: Any) -> None:
    """Per value of `by`, the median and range of `y`, and a mark for the runs that are not ok."""
    places, values = runs.groupby(by)[x].median(), runs.groupby(by)[y]
    axes.vlines(places, values.min(), values.max(), color=style["color"], linewidth=0.9)
    axes.plot(places, values.median(), markersize=4, **style)
    for status, lost in runs[~runs.ok].groupby("status"):
        mark_top(axes, places[lost[by].unique()], status, style["color"])


def mark_top(axes: Axes, places: Sequence[float], status: str, colour: str) -> None:
    """Marks along the top edge. Each call gets its own height, so that no mark hides another."""
    height = 1 - 0.045 * sum(line.get_marker() in MARKS.values() for line in axes.lines)
    style: dict[str, Any] = {"ls": "", "marker": MARKS[status], "color": colour, "clip_on": False}
    axes.plot(places, [height] * len(places), transform=axes.get_xaxis_transform(), **style)


def seeds_title(subject: str, runs: pd.DataFrame) -> str:
    return f"{subject}: " + (
        "median and range over seeds" if runs.seed.nunique() > 1 else "one seed"
    )


def width_keys(results: Results) -> list[Artist]:
    colours = width_colours(results.widths)
    return [Line2D([], [], color=colours[m], lw=2, label=f"$m$ = {m}") for m in results.widths]


def status_keys(results: Results) -> list[Artist]:
    return [
        Line2D([], [], color="0.2", linestyle="", marker=mark, label=status)
        for status, mark in MARKS.items()
        if status in results.runs.status.values
    ]


def finish(figure: Figure, results: Results, title: str, keys: Sequence[Artist] = ()) -> Figure:
    """Add the title, the legend, and the footer that says what was run."""
    if keys:
        longest = max(len(str(key.get_label())) for key in keys)
        columns = max(1, int(figure.get_figwidth() / (0.55 + 0.062 * longest)))
        figure.legend(
            keys,
            [f" {key.get_label()}" for key in keys],  # a leading underscore would hide a label
            title=title,
            title_fontsize="large",
            loc="outside upper center",
            ncols=ceil(len(keys) / ceil(len(keys) / columns)),
            handletextpad=0.4,
            columnspacing=1.4,
        )
    else:
        figure.suptitle(title)
    return add_footer(figure, _footer(results))


def _footer(results: Results) -> str:
    runs = results.runs
    steps = runs.training.map(lambda training: f"{training['steps']:,}")
    names = runs.model.map(model_title)
    for part in ("problem", "variant"):  # say whose steps are whose, where they differ
        if steps.groupby(names).nunique().max() > 1 and runs[part].nunique() > 1:
            names = names + " " + runs[part]
    sources = listed(f"{name} ({results.problems.source[name]})" for name in runs.problem)
    one_of_several = results.has_variants and runs.variant.nunique() == 1
    variant = f", variant {runs.variant.iloc[0]}" if one_of_several else ""
    return (
        f"widthlab study {results.study}{variant}. Steps: {listed(names + ' ' + steps)}. "
        f"Seeds: {listed(runs.seed)}. Data: {sources}."
    )

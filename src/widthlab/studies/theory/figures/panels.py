"""What the theory's figures share: names, colours and curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from widthlab.reporting.panels import band, ticks_at
from widthlab.studies.theory.analysis.checks import Measurements

READING = ["activation", "first_layer", "dft"]
SYMBOLS = {
    "predictor_hessian": r"max $\|\nabla^2 f\|_2$",
    "predictor_gradient": r"max $\|\nabla f\|$",
    "predictor_value": r"max $|f|$",
    "predictor_hessian_far": r"max $\|\nabla^2 f\|_2$ at $\rho=\sqrt{m}/2$",
    "mean_gradient_sq": r"$\|\nabla \bar{G}\|^2$",
    "curvature_penalty": r"penalty $c_1/\sqrt{m}$",
    "loss_hessian_max": r"$\lambda_{\max}$ of the loss",
}
_STYLES = {
    ("softplus", "width"): {"color": "#0072B2", "marker": "o"},
    ("softplus", "input"): {"color": "#CC79A7", "marker": "D"},
    ("tanh", "width"): {"color": "#D55E00", "marker": "s"},
    ("tanh", "input"): {"color": "#009E73", "marker": "^"},
}
REFERENCE_LINE: dict[str, Any] = {"color": "0.25", "linestyle": "--", "linewidth": 0.9}


def reading_name(activation: str, first_layer: str, dft: str = "unitary") -> str:
    divisor = "m" if first_layer == "width" else "d"
    return rf"{activation}, $1/\sqrt{{{divisor}}}$" + (", literal DFT" if dft == "literal" else "")


def reading_style(activation: str, first_layer: str, dft: str = "unitary") -> dict[str, Any]:
    hollow = {"markerfacecolor": "white"} if dft == "literal" else {}
    return {**_STYLES[activation, first_layer], "markersize": 4, **hollow}


def main_problem(points: pd.DataFrame) -> str:
    """The problem with the most measurements; a figure that shows only one shows this."""
    return points.groupby("problem").size().idxmax()


def width_axis(axes: Axes, widths: pd.Series) -> None:
    ticks_at(axes, widths, str)
    axes.set_xlabel("width $m$")


def power_laws(axes: Axes, measured: Measurements, quantity: str) -> None:
    """One problem and model at initialisation: every seed, each reading's fit, and the theory."""
    start = measured.points[measured.points.step == 0]
    fits = measured.slopes[measured.slopes.quantity == quantity].set_index(READING)
    ends = np.array([start.width.min(), start.width.max()], dtype=float)
    for reading, rows in start.groupby(READING):
        fit, style = fits.loc[reading], reading_style(*reading)
        axes.plot(ends, fit.factor * ends**fit.slope, color=style["color"], linewidth=1)
        axes.plot(
            rows.width, rows[quantity], linestyle="", alpha=0.7, label=_slope_text(fit), **style
        )
    theory = fits.theory.iloc[0]
    height = 2 * start[quantity][start.width == ends[0]].max()
    label = f"{theory:g}, the theory's slope".replace("-", "−")
    axes.plot(ends, height * (ends / ends[0]) ** theory, label=label, **REFERENCE_LINE)
    axes.set(yscale="log", title=SYMBOLS[quantity])
    width_axis(axes, start.width)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), labelspacing=0.2)


def seed_band(axes: Axes, rows: pd.DataFrame, x: str, y: str, color: str, **style: Any) -> None:
    """The median of `y` over seeds, and its range."""
    band(axes, rows.pivot(index=x, columns="seed", values=y), color, **style)


def _slope_text(fit: pd.Series) -> str:
    if not fit.seeds:
        return "no slope"
    interval = f" ± {fit.high - fit.slope:.2f}" if fit.seeds > 1 else ""
    return f"{fit.slope:+.2f}{interval}".replace("-", "−")

"""Power laws in the width at initialisation, with their uncertainty over seeds."""

from math import nan

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from widthlab.studies.theory.analysis.table import CASE, column

THEORY_SLOPES = {
    "predictor_value": 0.0,
    "predictor_gradient": 0.0,
    "predictor_hessian": -0.5,
    "predictor_hessian_far": -0.5,
    "curvature_penalty": -0.5,
    "loss_hessian_max": 0.0,
    "mean_gradient_sq": -0.5,
}
"""Upper bounds, but for ‖∇Ḡ‖²: α stays positive only if that falls no faster."""
CONFIDENCE = 0.95
FEWEST_WIDTHS = 3


def fit_slopes(points: pd.DataFrame) -> pd.DataFrame:
    """For each case and quantity, the mean over seeds of d log(value) / d log(width).

    `low` and `high` are Student's interval, `seeds` counts those with enough widths to be fitted,
    and the fitted line is `factor` · width^`slope`.
    """
    rows = [
        dict(zip(CASE, case, strict=True), quantity=quantity, **_fit(rows, quantity), theory=theory)
        for case, rows in points[points.step == 0].groupby(CASE)
        for quantity, theory in THEORY_SLOPES.items()
    ]
    return pd.DataFrame(rows)


def _fit(rows: pd.DataFrame, quantity: str) -> dict[str, float]:
    lines = [
        np.polyfit(np.log(seed.width), np.log(seed[quantity]), deg=1)
        for _, seed in rows[column(rows, quantity) > 0].groupby("seed")
        if len(seed) >= FEWEST_WIDTHS
    ]
    count = len(lines)
    slope, intercept = np.mean(lines, axis=0) if lines else (nan, nan)
    margin = nan
    if count > 1:
        error = np.std(lines, axis=0, ddof=1)[0] / np.sqrt(count)
        margin = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error
    interval = {"slope": slope, "low": slope - margin, "high": slope + margin}
    return interval | {"factor": np.exp(intercept), "seeds": count}

"""Numbers and names as figures and reports write them."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from widthlab.models import MODELS

Format = Callable[[float], str]
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def scientific(value: float) -> str:
    """Such as 3.2×10⁻⁵, or 10⁻⁵."""
    if not np.isfinite(value) or value == 0:
        return {np.inf: "diverged", 0: "0"}.get(value, "none")
    mantissa, exponent = f"{value:.1e}".split("e")
    if int(exponent) == 0:
        return f"{float(mantissa):g}"
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if float(mantissa) == 1 else f"{float(mantissa):g}×{power}"


def plain(value: float) -> str:
    """Three digits, without an exponent unless the value is very large or small."""
    if not 1e-3 <= abs(value) < 1e6:
        return scientific(value)
    return f"{float(f'{value:.3g}'):,g}"


def percent(fraction: float) -> str:
    return plain(100 * fraction) + "%" * bool(np.isfinite(fraction))


OUTCOMES = {"tail_loss": ("training loss", scientific), "test_rel_l2": ("test error", percent)}
"""The two things that width may improve: each one's name, and how it is written."""


def spread(values: pd.Series, write: Format) -> str:
    """The median over seeds, with their range."""
    middle, low, high = map(write, (values.median(), values.min(), values.max()))
    return middle if low == high else f"{middle} ({low} to {high})"


def at_width(runs: pd.DataFrame, measure: str, write: Format) -> str:
    """The spread of the runs of one width, and that width."""
    return f"{spread(runs[measure], write)} at m = {runs.width.iloc[0]}"


def listed(values: Iterable[object]) -> str:
    """Each distinct value once, in order of appearance."""
    return ", ".join(dict.fromkeys(map(str, values)))


def model_title(model: str) -> str:
    return model.upper() if model in MODELS else model


def divergences(runs: pd.DataFrame) -> str:
    """Such as "m = 500 (2 of 3)"; empty if no run diverged."""
    counts = runs.groupby("width").diverged.agg(["sum", "size"])
    return listed(f"m = {width} ({n} of {total})" for width, n, total in counts.itertuples() if n)

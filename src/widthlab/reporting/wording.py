"""Numbers and names as figures and reports write them."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from widthlab.models import model_class

Format = Callable[[float], str]
EQUATION_TITLES = {
    "Antiderivative": "Antiderivative",
    "DiffusionReaction": "Diffusion-reaction",
    "Burgers": "Burgers",
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def scientific(value: float) -> str:
    """Such as 3.2×10⁻⁵, or 10⁻⁵."""
    if not np.isfinite(value) or value == 0:
        return {np.inf: "∞", 0: "0"}.get(value, "none")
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


LOSS, VALIDATION, TEST = "tail_loss", "validation_scaled_rmse", "test_scaled_rmse"
MEASURES: dict[str, tuple[str, Format]] = {
    LOSS: ("training loss", scientific),
    VALIDATION: ("validation error", percent),
    TEST: ("test error", percent),
}
"""What width may improve: each column's name in words, and how its values are written."""


def over_seeds(runs: pd.DataFrame, measure: str, write: Format) -> str:
    """The median and range of the runs that are ok; if none is, what became of them."""
    if not runs.ok.any():
        return " or ".join(runs.status.unique())
    values = runs[measure]
    middle, low, high = map(write, (values.median(), values.min(), values.max()))
    return middle if low == high else f"{middle} ({low} to {high})"


def at_width(runs: pd.DataFrame, measure: str, write: Format) -> str:
    """`over_seeds` for the runs of one width, and that width."""
    return f"{over_seeds(runs, measure, write)} at m = {runs.width.iloc[0]}"


def listed(values: Iterable[object]) -> str:
    """Each distinct value once, in order of appearance."""
    return ", ".join(dict.fromkeys(map(str, values)))


def model_title(model: str) -> str:
    return model_class(model).title or model


def mishaps(runs: pd.DataFrame) -> str:
    """Such as "2 of 3 runs diverged at m = 500"; empty if every run is ok."""
    totals = runs.groupby("width").size()
    return listed(
        f"{count} of {totals[width]} run{'s' * int(totals[width] > 1)} {status} at m = {width}"
        for (width, status), count in runs[~runs.ok].groupby(["width", "status"]).size().items()
    )

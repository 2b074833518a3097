"""The rules by which measurements become holds, fails or undecided."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import pandas as pd
from scipy.special import pdtrc

from widthlab.studies.theory.analysis.slopes import CONFIDENCE, THEORY_SLOPES
from widthlab.studies.theory.analysis.table import column

MARGIN = 0.15
"""Allowed on a slope: the initial variance itself grows with m, by a logarithmic factor."""

Verdict = Literal["holds", "fails", "undecided"]


class Check(NamedTuple):
    verdict: Verdict
    measurement: str
    rule: str

    def beside(self, values: pd.Series, symbol: str) -> Self:
        """Also show a quantity on which the paper sets no limit. It decides nothing."""
        shown = f" {symbol}, not judged: at most {values.max():.3g}." if values.count() else ""
        return self._replace(measurement=self.measurement + shown)


ORDER_RULE = (
    f"Order: holds if every case's {CONFIDENCE:.0%} interval for the slope is below the theory's "
    f"plus {MARGIN}; fails if one is wholly above that."
)
BOUND_RULE = "Bound: holds if it is met at every point measured; fails if it is broken at one."
CHANCE_RULE = (
    "Likely bound: holds if no draw breaks it; fails if so many do that the stated probability "
    f"would give as many less than {1 - CONFIDENCE:.0%} of the time."
)
BRACKET_RULE = (
    "Bracket: holds if it is met at the unfavourable end of the bracket wherever α > 0, and α > 0 "
    "somewhere; fails if it is broken once at the favourable end."
)


def verdict(*, holds: bool, fails: bool) -> Verdict:
    return "fails" if fails else "holds" if holds else "undecided"


def span(values: pd.Series, form: str) -> str:
    """The least and the greatest value, as text."""
    ends = dict.fromkeys(format(end, form) for end in (values.min(), values.max()))
    return " to ".join(ends).replace("-", "−")


@dataclass(frozen=True)
class Measurements:
    """The tables of `by_point` and `fit_slopes`, or a part of them."""

    points: pd.DataFrame
    slopes: pd.DataFrame

    def where(self, **labels: str) -> Self:
        tables = (self.points, self.slopes)
        return type(self)(*(t[t[list(labels)].eq(pd.Series(labels)).all(axis=1)] for t in tables))

    def __getitem__(self, quantity: str) -> pd.Series:
        return column(self.points, quantity)

    def order(self, quantity: str, symbol: str) -> Check:
        """Does the quantity grow with width no faster than the theory allows?"""
        fits = self.slopes[self.slopes.quantity == quantity]
        if fits.slope.isna().all():
            return Check("undecided", f"{symbol}: too few widths for a slope.", ORDER_RULE)
        theory = THEORY_SLOPES[quantity]
        within, beyond = fits.high <= theory + MARGIN, fits.low > theory + MARGIN
        text = (
            f"{symbol}: slope {span(fits.slope, '+.2f')} (theory {span(fits.theory, 'g')}), "
            f"shown to be within the margin in {within.sum()} of {len(fits)} cases."
        )
        return Check(verdict(holds=within.all(), fails=beyond.any()), text, ORDER_RULE)

    def bound(self, ratio: pd.Series, symbol: str, limit: float = 1.0) -> Check:
        """Is `ratio` at most `limit` wherever it was measured?"""
        ratio = ratio.dropna()
        if ratio.empty:
            return Check("undecided", f"{symbol}: not measured.", BOUND_RULE)
        broken = (ratio > limit).sum()
        text = f"{symbol}: at most {ratio.max():.3g}"
        text += f", above {limit:g} at {broken} of " if broken else " over "
        text += f"{len(ratio)} points."
        return Check(verdict(holds=True, fails=broken > 0), text, BOUND_RULE)

    def likely_bound(self, quantity: str, symbol: str) -> Check:
        """A bound that a draw of the weights may break with the paper's probability."""
        check = self.bound(self[quantity], symbol)._replace(rule=CHANCE_RULE)
        if check.verdict != "fails":
            return check
        # Settings and problems share their initial weights, so a draw is a width and a seed.
        draws = self.points.groupby(["width", "seed"])[[quantity, "failure_probability"]].max()
        chance = pdtrc((draws[quantity] > 1).sum() - 1, draws.failure_probability.sum())
        return check._replace(verdict=verdict(holds=False, fails=chance < 1 - CONFIDENCE))

    def contraction(self) -> Check:
        """Equation 9, with the infimum over N_t at either end of its bracket."""
        decrease, steps = self["decrease"], self["decrease"].count()
        least, most = self["promised_decrease_lower"], self["promised_decrease_upper"]
        applies, met = most.count(), (decrease >= most).sum()
        text = f"α > 0 at {applies} of {steps} steps checked."
        if applies:
            text += (
                f" The loss fell by at least the promised amount at {met} of them: by "
                f"{span(decrease / most, '.1f')} times that, with a median of "
                f"{(decrease / most).median():.1f}."
            )
        outcome = verdict(holds=0 < applies == met, fails=(decrease < least).any())
        return Check(outcome, text, BRACKET_RULE)

    def convexity(self) -> Check:
        """Is the curvature in Q_κ at least the theorem's α, made from measured constants?"""
        alpha, start = self["alpha_plug_in"], self.points.step == 0
        applies = alpha > 0
        met = applies & (self["alpha_lower"] >= alpha) & (self["secant_0.001"] >= alpha)
        text = (
            f"The theorem's α is positive at {applies[start].sum()} of {start.sum()} "
            f"initialisations and {applies[~start].sum()} of {(~start).sum()} later points; the "
            f"measured α at {(self['alpha_lower'] > 0).sum()} of all {len(alpha)}."
        )
        if applies.any():
            far = (applies & (self["secant_1"] >= alpha)).sum()
            text += (
                f" Of those {applies.sum()}, equation 8 is met near the point at {met.sum()}, "
                f"and at distance 1 along the flattest direction at {far}."
            )
        holds = applies.any() and met.sum() == applies.sum()
        outcome = verdict(holds=holds, fails=(self["alpha_upper"] < alpha).any())
        return Check(outcome, text, BRACKET_RULE)

"""One setting over another: a ratio of geometric means over seeds, with its interval."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from widthlab.reporting.wording import Format, mishaps, plain

CONFIDENCE = 0.95
TOLERANCE = 1.1
"""Values within this factor of each other count as the same."""


class Effect(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    NO_CHANGE = "no change"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class Ratio:
    logarithm: float = np.nan
    variances: tuple[float, ...] = ()
    """Of each mean logarithm that went into it."""
    seeds: tuple[int, ...] = ()
    obstacle: str = ""
    """Why there is no ratio, if there is none."""

    @classmethod
    def of(cls, runs: pd.DataFrame, measure: str) -> Self:
        """The geometric mean. Leaving out the seeds that went wrong would flatter the others."""
        if not runs.ok.all():
            return cls(obstacle=mishaps(runs))
        if not np.isfinite(runs[measure]).all():
            return cls(obstacle="a value is missing or not finite")
        logs = np.log(runs[measure].clip(lower=np.finfo(float).tiny))
        return cls(logs.mean(), (logs.var() / len(logs),), (len(logs),))

    @classmethod
    def between(cls, these: pd.DataFrame, those: pd.DataFrame, measure: str) -> Self:
        return cls.of(these, measure) / cls.of(those, measure)

    def __truediv__(self, other: Self) -> Self:
        return type(self)(
            self.logarithm - other.logarithm,
            self.variances + other.variances,
            self.seeds + other.seeds,
            ", and ".join(dict.fromkeys(filter(None, (other.obstacle, self.obstacle)))),
        )

    def __str__(self) -> str:
        return self.written(plain)

    def written(self, write: Format) -> str:
        if self.obstacle:
            return "not known"
        if not self.has_interval:
            return f"{write(self.value)} (one seed, so no interval)"
        low, high = map(write, self.ends)
        return f"{write(self.value)} ({CONFIDENCE:.0%} interval {low} to {high})"

    @property
    def value(self) -> float:
        return float(np.exp(self.logarithm))

    @property
    def has_interval(self) -> bool:
        return not self.obstacle and min(self.seeds) > 1

    @property
    def ends(self) -> tuple[float, float]:
        """Welch's interval; without one, the value twice."""
        variance, margin = sum(self.variances), 0.0
        if self.has_interval and variance > 0:
            shares = np.divide(self.variances, variance)
            freedom = 1 / np.sum(shares**2 / np.subtract(self.seeds, 1))
            margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
        low, high = np.exp([self.logarithm - margin, self.logarithm + margin])
        return float(low), float(high)

    @property
    def indicated(self) -> Effect:
        """Like `effect`, but a single seed is taken at its word."""
        low, high = self.ends
        if 1 / TOLERANCE <= low <= high <= TOLERANCE:
            return Effect.NO_CHANGE
        return Effect.LOWER if high < 1 else Effect.HIGHER if low > 1 else Effect.CANNOT_TELL

    @property
    def effect(self) -> Effect:
        return self.indicated if self.has_interval else Effect.CANNOT_TELL

    @property
    def doubt(self) -> str:
        """Why the effect cannot be told; empty if it can."""
        if not self.has_interval:
            return self.obstacle or "there is only one seed"
        return "the seeds differ too much" if self.effect == Effect.CANNOT_TELL else ""


def end_widths(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs of the narrowest and of the widest width."""
    return runs[runs.width == runs.width.min()], runs[runs.width == runs.width.max()]


def wider(runs: pd.DataFrame, measure: str) -> Ratio:
    """The widest over the narrowest."""
    if runs.width.nunique() < 2:
        return Ratio(obstacle="only one width was run")
    narrow, wide = end_widths(runs)
    return Ratio.between(wide, narrow, measure)

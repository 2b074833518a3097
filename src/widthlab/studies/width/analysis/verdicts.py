"""What width did, by the rules of docs/report.md. Nothing here looks at a test error."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import TypeVar

import pandas as pd

from widthlab.reporting.ratios import TOLERANCE, Effect, Ratio, end_widths
from widthlab.reporting.wording import LOSS, VALIDATION, listed
from widthlab.studies.width.analysis.series import validation_errors

Key = TypeVar("Key")


@dataclass(frozen=True)
class Choice:
    """The narrowest width whose validation error is within TOLERANCE of the best width's."""

    runs: pd.DataFrame
    """Those of that width that are ok, from the lowest validation error to the highest."""
    doubt: str
    """Why it is only the likeliest width; empty if it is firm."""

    @property
    def run(self) -> pd.Series:
        return self.runs.iloc[0]


@dataclass(frozen=True)
class Ranking:
    """Series or models, each at its best width, from the lowest validation error to the highest."""

    runs: dict[str, pd.DataFrame]
    doubt: str
    """Why the first is only the likeliest winner; empty if it is firm."""

    @property
    def winner(self) -> str:
        return next(iter(self.runs), "")


def by_width(runs: pd.DataFrame) -> dict[int, pd.DataFrame]:
    return dict(list(runs.groupby("width")))


def beats_widest(runs: pd.DataFrame, measure: str) -> list[int]:
    """The widths between the ends that did better than the widest."""
    inner, widest = list(by_width(runs).items())[1:-1], end_widths(runs)[1]
    return [m for m, seeds in inner if Ratio.between(seeds, widest, measure).effect == Effect.LOWER]


def choose_width(runs: pd.DataFrame) -> Choice | None:
    """None if no run has a validation error."""
    measured = runs[runs[VALIDATION] < float("inf")]
    errors, seeds = validation_errors(measured, "width"), by_width(measured)
    if errors.empty:
        return None
    width = errors.index[errors <= TOLERANCE * errors.min()].min()
    best, chosen = seeds[errors.idxmin()], seeds[width]

    def is_rival(other: int) -> bool:
        if other < width:
            return Ratio.between(seeds[other], best, VALIDATION).ends[0] <= TOLERANCE
        return Ratio.between(chosen, seeds[other], VALIDATION).ends[1] > TOLERANCE

    rivals = [other for other in seeds if other != width and is_rival(other)]
    doubt = _first(
        Ratio.of(runs, VALIDATION).obstacle,
        "only one width was run" * (runs.width.nunique() == 1),
        "there is only one seed" * (len(chosen) == 1),
        f"the seeds do not rule out m = {listed(rivals)}" * bool(rivals),
    )
    return Choice(chosen.sort_values(VALIDATION, kind="stable"), doubt)


def rank(
    series: Mapping[str, pd.DataFrame], title: Callable[[str], str] = "“{}”".format
) -> Ranking:
    """Only widths at which every seed is ok take part."""
    errors = {name: validation_errors(runs, "width") for name, runs in series.items()}
    order = sorted((name for name in series if len(errors[name])), key=lambda n: errors[n].min())
    ranked = {name: by_width(series[name])[errors[name].idxmin()] for name in order}
    if not ranked:
        return Ranking({}, "no width has a validation error at every seed")
    (_, first), *others = ranked.items()
    rivals = [n for n, runs in others if Ratio.between(first, runs, VALIDATION).effect != "lower"]
    unsound = [name for name, runs in series.items() if not runs.ok.all()]
    doubt = _first(
        f"not every run of {listed(map(title, unsound))} is ok" * bool(unsound),
        "there is only one seed" * (len(first) == 1),
        f"the seeds do not rule out {listed(map(title, rivals))}" * bool(rivals),
    )
    return Ranking(ranked, doubt if len(series) > 1 else "")


def empty_gain(settings: Mapping[Key, pd.DataFrame]) -> tuple[Key, Key] | None:
    """From where to where the training loss fell most while the validation error did not fall."""
    losses, errors = (
        {key: Ratio.of(runs, measure) for key, runs in settings.items()}
        for measure in (LOSS, VALIDATION)
    )
    falls = {}
    for start, end in permutations(settings, 2):
        loss, error = losses[end] / losses[start], errors[end] / errors[start]
        if loss.indicated == Effect.LOWER and error.ends[0] >= 1 / TOLERANCE:
            falls[start, end] = loss.value
    return min(falls, key=falls.__getitem__, default=None)


def _first(*reasons: str) -> str:
    return next(filter(None, reasons), "")

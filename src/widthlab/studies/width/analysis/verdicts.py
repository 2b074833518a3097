"""What width did, by the rules of docs/report.md. Test errors are reported and never chosen on."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations
from typing import TypeVar

import numpy as np
import pandas as pd

from widthlab.studies.width.analysis.series import validation_errors

MIN_SEEDS = 3
"""Were two settings alike, three seeds of one would all beat three of the other 1 time in 20."""
TOLERANCE = 0.1
Key = TypeVar("Key")


class Effect(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    ONE_WIDTH = "only one width was run"
    FEW_SEEDS = f"that takes at least {MIN_SEEDS} seeds"
    IN_SPREAD = "the seeds' ranges overlap"


@dataclass(frozen=True)
class Choice:
    """The narrowest width whose validation error is within TOLERANCE of the best width's."""

    width: int
    best: int
    rivals: list[int]
    """Narrower widths that are not clearly worse, and wider ones with a seed that is far better."""


def below(these: pd.Series, those: pd.Series) -> bool:
    """Whether every seed here is below every seed there."""
    return bool(these.max(skipna=False) < those.min(skipna=False))


def enough_seeds(runs: pd.DataFrame) -> bool:
    return runs.seed.nunique() >= MIN_SEEDS


def by_width(runs: pd.DataFrame) -> dict[int, pd.DataFrame]:
    return dict(list(runs.groupby("width")))


def ends(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs of the narrowest and of the widest width."""
    return runs[runs.width == runs.width.min()], runs[runs.width == runs.width.max()]


def effect(runs: pd.DataFrame, measure: str) -> Effect:
    """The widest against the narrowest."""
    narrow, wide = (end[measure] for end in ends(runs))
    if runs.width.nunique() == 1:
        return Effect.ONE_WIDTH
    if not enough_seeds(runs):
        return Effect.FEW_SEEDS
    if below(wide, narrow):
        return Effect.LOWER
    return Effect.HIGHER if below(narrow, wide) else Effect.IN_SPREAD


def beats_widest(runs: pd.DataFrame, measure: str) -> list[int]:
    """The widths between the ends that did better than the widest, beyond the seeds' spread."""
    inner, widest = list(by_width(runs).items())[1:-1], ends(runs)[1][measure]
    return [width for width, seeds in inner if enough_seeds(runs) and below(seeds[measure], widest)]


def choose_width(runs: pd.DataFrame) -> Choice | None:
    """None without validation errors, or if a seed diverged at every width."""
    errors = validation_errors(runs, "width")
    if errors.empty:
        return None
    width = errors.index[errors <= (1 + TOLERANCE) * errors.min()].min()
    seeds = {m: rows.validation_rel_l2 for m, rows in by_width(runs).items() if m in errors}
    rivals = [m for m in seeds if m < width and not below(seeds[width], seeds[m])]
    rivals += [m for m in seeds if m > width and (1 + TOLERANCE) * seeds[m].min() < errors[width]]
    return Choice(width, errors.idxmin(), rivals)


def rank_series(series: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The runs at each series' best width, from the lowest validation error to the highest."""
    best = {
        name: runs[runs.width == choice.best]
        for name, runs in series.items()
        if (choice := choose_width(runs))
    }
    return dict(sorted(best.items(), key=lambda item: item[1].validation_rel_l2.median()))


def empty_gain(settings: Mapping[Key, pd.DataFrame]) -> tuple[Key, Key] | None:
    """From where to where the training loss fell most while the test error did not fall."""

    def fell(start: Key, end: Key, measure: str) -> bool:
        before, after = settings[start][measure], settings[end][measure]
        return below(after, before) and (1 + TOLERANCE) * after.median() < before.median()

    losses = {key: runs.tail_loss.median() for key, runs in settings.items()}
    sound = [key for key, runs in settings.items() if np.isfinite(runs.test_rel_l2).all()]
    pairs = [
        pair
        for pair in permutations(sound, 2)
        if fell(*pair, "tail_loss") and not fell(*pair, "test_rel_l2")
    ]
    return min(pairs, key=lambda pair: losses[pair[1]] / losses[pair[0]], default=None)

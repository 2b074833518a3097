"""Series of runs in which only the width changes, or the width and the rate that suits it."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from widthlab.reporting.ratios import Ratio
from widthlab.reporting.results import Results
from widthlab.reporting.wording import VALIDATION

_NOT_THE_RECIPE = {"learning_rate", "log_every", "curvature_steps", "threads"}


def recipe(training: Mapping[str, Any]) -> str:
    """Equal for runs whose training differs in nothing but the learning rate."""
    kept = {key: value for key, value in training.items() if key not in _NOT_THE_RECIPE}
    return json.dumps(kept, sort_keys=True)


def validation_errors(runs: pd.DataFrame, by: str) -> pd.Series:
    """The geometric mean over seeds, for each value of `by` that has an error at every seed."""
    errors = {key: Ratio.of(seeds, VALIDATION).value for key, seeds in runs.groupby(by, sort=False)}
    return pd.Series(errors, dtype=float).dropna()


def rate_sweeps(cell: Results) -> dict[str, pd.DataFrame]:
    """One model's runs on one problem, in groups that differ only in rate, named by recipe."""
    if not cell.problem.validation_functions:
        return {}
    groups = cell.runs.groupby(cell.runs.training.map(recipe), sort=False)
    sweeps = {key: runs for key, runs in groups if runs.learning_rate.nunique() > 1}
    recipes = [json.loads(key) for key in sweeps]

    def name(own: dict[str, Any]) -> str:
        telling = {k: v for k, v in own.items() if any(other.get(k) != v for other in recipes)}
        words = [v if isinstance(v, str) else f"{k} {v}" for k, v in telling.items()]
        return ", ".join([*words, "best rate"])

    return dict(zip(map(name, recipes), sweeps.values(), strict=True))


def at_best_rates(sweep: pd.DataFrame) -> pd.DataFrame:
    """For each width, the runs of the variant with the lowest validation error."""
    kept = []
    for _, runs in sweep.groupby("width"):
        errors = validation_errors(runs, "variant")
        # A width that went wrong at every rate stays in the series, where it did so least.
        ranking = errors if len(errors) else -runs.groupby("variant", sort=False).ok.sum()
        kept.append(runs[runs.variant == ranking.idxmin()])
    return pd.concat(kept)


def width_series(cell: Results) -> dict[str, pd.DataFrame]:
    """Each sweep at its best rates, then each variant that is part of no sweep."""
    sweeps = rate_sweeps(cell)
    alone = cell.runs.drop([run for sweep in sweeps.values() for run in sweep.index])
    tuned = {name: at_best_rates(sweep) for name, sweep in sweeps.items()}
    return tuned | dict(list(alone.groupby("variant", sort=False)))

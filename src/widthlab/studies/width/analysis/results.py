"""A width study's summary, as the tables that figures, verdicts and claims read."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from widthlab import store
from widthlab.reporting.wording import model_title

MEASURES = ["tail_loss", "min_loss", "validation_rel_l2", "test_rel_l2"]
PROBLEM_TITLES = {
    "Antiderivative": "Antiderivative",
    "DiffusionReaction": "Diffusion-reaction",
    "Burgers": "Burgers",
}


@dataclass(frozen=True)
class Results:
    summary: xr.Dataset
    runs: pd.DataFrame
    """Indexed by position in `summary`. A diverged run's MEASURES are infinite: it ranks last."""
    problems: pd.DataFrame
    folder: Path

    @classmethod
    def of(cls, summary: xr.Dataset, folder: Path = Path()) -> Self:
        runs, problems = (
            summary.drop_dims(set(summary.dims) - {dim}).to_dataframe()
            for dim in ("run", "dataset")
        )
        runs["training"] = runs.training.map(json.loads)
        runs["learning_rate"] = [training["learning_rate"] for training in runs.training]
        runs["diverged"] = runs.status == "diverged"
        runs.loc[runs.diverged, MEASURES] = np.inf
        runs.loc[runs.problem.map(problems.validation_functions) == 0, "validation_rel_l2"] = np.nan
        return cls(summary, runs, problems, folder)

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls.of(store.read(file, "summary"), file.parent)

    @property
    def study(self) -> str:
        return self.summary.attrs["study"]

    @property
    def widths(self) -> list[int]:
        """Those of the whole study, whichever runs were selected."""
        return np.unique(self.summary.width).tolist()

    @property
    def has_variants(self) -> bool:
        return len(np.unique(self.summary.variant)) > 1

    @property
    def problem_order(self) -> list[str]:
        """The selected runs' problems: the paper's in its order, then the others by name."""
        rank = {kind: place for place, kind in enumerate(PROBLEM_TITLES)}
        names = sorted(set(self.runs.problem))
        return sorted(names, key=lambda name: rank.get(self.problems.kind[name], len(rank)))

    @property
    def problem(self) -> pd.Series:
        """The first selected run's."""
        return self.problems.loc[self.runs.problem.iloc[0]]

    @property
    def subject(self) -> str:
        """The first selected run's model and problem."""
        return f"{model_title(self.runs.model.iloc[0])} on {self.title(self.runs.problem.iloc[0])}"

    def where(self, **wanted: object) -> Self:
        """Only the runs with these values."""
        chosen = (self.runs[list(wanted)] == pd.Series(wanted, dtype=object)).all(axis=1)
        return replace(self, runs=self.runs[chosen])

    def history(self, runs: pd.DataFrame, name: str = "loss") -> pd.DataFrame:
        """A logged quantity: a row per step at which any of `runs` has it, a column per run."""
        logged = self.summary[name].to_pandas().loc[runs.index]
        return logged.T.dropna(how="all")

    def example(self, run: pd.Series, name: str) -> xr.Dataset:
        """A run's "shown", "typical" or "worst" test function, with its prediction."""
        with store.opened(self.folder / run.evaluation, "evaluation") as stored:
            row = list(stored.file.values).index(run.file)
            return stored.isel(run=row).sel(example=name, drop=True).load()

    def title(self, problem: str) -> str:
        """The paper's name for a problem, where that is unambiguous; else the user's."""
        kind = self.problems.kind[problem]
        return (
            PROBLEM_TITLES.get(kind, problem) if sum(self.problems.kind == kind) == 1 else problem
        )

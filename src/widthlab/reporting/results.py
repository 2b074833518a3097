"""A width study's summary, as the tables that figures, verdicts and claims read."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from widthlab import store
from widthlab.reporting.wording import EQUATION_TITLES, MEASURES, model_title


@dataclass(frozen=True)
class Results:
    summary: xr.Dataset
    runs: pd.DataFrame
    """Indexed by position in `summary`. A run that is not `ok` has no losses or errors here."""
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
        runs["ok"] = runs.status == "ok"
        runs.loc[~runs.ok, [*MEASURES, "min_loss", "test_rel_l2"]] = np.nan
        return cls(summary, runs, problems, folder)

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls.of(store.read(file, "summary"), file.parent)

    @property
    def study(self) -> str:
        return self.summary.attrs["study"]

    @property
    def widths(self) -> list[int]:
        """All that the selected runs' models have, so that each keeps its colour."""
        own = self.summary.model.isin(self.runs.model.tolist())
        return np.unique(self.summary.width[own]).tolist()

    @property
    def has_variants(self) -> bool:
        return len(np.unique(self.summary.variant)) > 1

    @property
    def problem_order(self) -> list[str]:
        """The selected runs' problems: the paper's in its order, then the others by name."""
        rank = {equation: place for place, equation in enumerate(EQUATION_TITLES)}
        names = sorted(set(self.runs.problem))
        return sorted(names, key=lambda name: rank.get(self.problems.equation[name], len(rank)))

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
        if name not in self.summary:
            return pd.DataFrame(columns=runs.index, dtype=float)
        logged = self.summary[name].to_pandas().loc[runs.index]
        return logged.T.dropna(how="all")

    def evaluation(self, run: pd.Series) -> xr.Dataset:
        """A run's test errors by channel and time, and the predictions that figures show."""
        with store.opened(self.folder / run.evaluation, "evaluation") as stored:
            return stored.isel(run=list(stored.file.values).index(run.file)).load()

    def title(self, problem: str) -> str:
        """The paper's name for a problem, where that is unambiguous; else the user's."""
        equation = self.problems.equation[problem]
        alone = sum(self.problems.equation == equation) == 1
        return EQUATION_TITLES.get(equation, problem) if alone else problem

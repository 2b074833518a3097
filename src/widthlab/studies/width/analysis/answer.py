"""A study's answer for each problem and model. answer.csv and the report are both made from it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from widthlab.reporting.ratios import Ratio, end_widths, wider
from widthlab.reporting.results import Results
from widthlab.reporting.wording import VALIDATION, model_title
from widthlab.studies.width.analysis.series import width_series
from widthlab.studies.width.analysis.verdicts import Choice, Ranking, choose_width, rank

_UNVALIDATED = "there are no validation functions, and test functions decide nothing"


@dataclass(frozen=True)
class Answer:
    """Speaks of the series with the lowest validation error, or else of the first."""

    cell: Results
    """One model's runs on one problem."""

    @cached_property
    def series(self) -> dict[str, pd.DataFrame]:
        return width_series(self.cell)

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.series)

    @property
    def name(self) -> str:
        return self.ranking.winner or next(iter(self.series))

    @property
    def runs(self) -> pd.DataFrame:
        return self.series[self.name]

    @cached_property
    def choice(self) -> Choice | None:
        return choose_width(self.runs)

    @property
    def shown(self) -> pd.DataFrame:
        """The runs of the chosen width, or else of the widest that are ok."""
        return self.choice.runs if self.choice else end_widths(self.runs[self.runs.ok])[1]

    @property
    def obstacle(self) -> str:
        """Why no width is chosen, if none is."""
        if not self.cell.problem.validation_functions:
            return _UNVALIDATED
        return Ratio.of(self.runs, VALIDATION).obstacle

    def wider(self, runs: pd.DataFrame, measure: str) -> Ratio:
        if measure == VALIDATION and not self.cell.problem.validation_functions:
            return Ratio(obstacle=_UNVALIDATED)
        return wider(runs, measure)


def answers(results: Results) -> dict[str, dict[str, Answer]]:
    """By problem and model."""
    return {
        problem: {
            model: Answer(results.where(problem=problem, model=model))
            for model in results.runs.model.unique()
        }
        for problem in results.problem_order
    }


def rank_models(by_model: dict[str, Answer]) -> Ranking:
    return rank({model: answer.runs for model, answer in by_model.items()}, model_title)


def answer_table(results: Results) -> pd.DataFrame:
    """answer.csv. `width` and `best` are the likeliest where the doubt beside them is not empty."""
    rows = []
    for problem, by_model in answers(results).items():
        models = rank_models(by_model)
        for model, answer in by_model.items():
            ratio, choice = answer.wider(answer.runs, VALIDATION), answer.choice
            run = choice.run if choice else {}
            low, high = ratio.ends if ratio.has_interval else (None, None)
            rows.append(
                {"problem": problem, "model": model, "wider": ratio.effect.value}
                | {"width": run.get("width"), "limited_by": "cannot tell", "best": models.winner}
                | {key: run.get(key) for key in ("test_rel_l2", "file", "test_scaled_rmse")}
                | {"variant": run.get("variant")}
                | {"ratio": ratio.value, "ratio_low": low, "ratio_high": high}
                | {"wider_doubt": ratio.doubt}
                | {"width_doubt": choice.doubt if choice else answer.obstacle}
                | {"best_doubt": models.doubt}
            )
    return pd.DataFrame(rows).astype({"width": "Int64"})

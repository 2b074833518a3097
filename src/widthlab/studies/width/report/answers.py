"""The verdicts on one model and problem, in plain words."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from widthlab.reporting.wording import (
    OUTCOMES,
    at_width,
    divergences,
    listed,
    percent,
    scientific,
    spread,
)
from widthlab.studies.width.analysis import verdicts
from widthlab.studies.width.analysis.results import Results
from widthlab.studies.width.analysis.series import rate_sweeps, width_series
from widthlab.studies.width.analysis.verdicts import TOLERANCE, Choice, Effect

_EMPTY_GAIN = "A lower training loss did not give a much better operator"
Sentence = tuple[str, str]
"""What is concluded, and the evidence."""


@dataclass(frozen=True)
class Answer:
    title: str
    sentences: list[Sentence]
    warnings: list[Sentence]
    overview: dict[str, str]
    series: pd.DataFrame
    """A row for each series and, after them, each variant that is part of a sweep."""
    example: pd.Series
    """The run whose predictions are shown."""


def answer(results: Results) -> Answer:
    """Speaks of the series with the lowest validation error, or else of the first."""
    series, problem = width_series(results.runs), results.problem
    ranking = verdicts.rank_series(series)
    name = next(iter(ranking or series))
    runs = series[name]
    choice = verdicts.choose_width(runs)
    chosen = runs[runs.width == (choice.width if choice else runs.width.max())]
    sentences = [_best_series(ranking, name, problem)] if len(series) > 1 else []
    sentences += [_effect(runs, measure) for measure in OUTCOMES]
    sentences.append(_choice(runs, choice, problem))
    if name in (sweeps := rate_sweeps(results.runs)):
        sentences.append(_rates(runs, sweeps[name]))
    widths = {f"m = {width}": seeds for width, seeds in verdicts.by_width(runs).items()}
    warnings = _empty_gain(widths) + _empty_gain(_comparable(ranking)) + _beaten(chosen, problem)
    if lost := results.runs.diverged.sum():
        count = f"{lost} of {len(results.runs)} runs diverged."
        warnings.append((count, "They count as worse than all others, and are listed below."))
    for sweep in sweeps.values():
        series |= dict(list(sweep.groupby("variant", sort=False)))
    table = pd.DataFrame([{"Variant": label} | _row(rows) for label, rows in series.items()])
    title = results.subject + f" ({name})" * results.has_variants
    overview = {"Case": title} | _row(runs)
    return Answer(results.subject, sentences, warnings, overview, table, chosen.iloc[0])


def _effect(runs: pd.DataFrame, measure: str) -> Sentence:
    (name, write), effect = OUTCOMES[measure], verdicts.effect(runs, measure)
    verdict = {
        Effect.LOWER: f"Wider lowered the {name}:",
        Effect.HIGHER: f"Wider raised the {name}:",
    }.get(effect, f"Cannot tell whether wider lowers the {name}, since {effect}:")
    evidence = listed(at_width(end, measure, write) for end in verdicts.ends(runs)) + "."
    if better := verdicts.beats_widest(runs, measure):
        evidence += f" The widest did worse than m = {listed(better)}."
    return verdict, evidence


def _doubt(runs: pd.DataFrame, choice: Choice) -> str:
    """Why the choice is not firm; empty if it is."""
    if (effect := verdicts.effect(runs, "tail_loss")) in (Effect.ONE_WIDTH, Effect.FEW_SEEDS):
        return effect
    return f"the seeds do not rule out m = {listed(choice.rivals)}" if choice.rivals else ""


def _obstacle(problem: pd.Series) -> str:
    if problem.validation_functions:
        return "a run diverged at every width."
    return "there are no validation functions, and test functions are never used to choose."


def _choice(runs: pd.DataFrame, choice: Choice | None, problem: pd.Series) -> Sentence:
    if choice is None:
        return "Cannot choose a width:", _obstacle(problem)
    verdict = f"The narrowest width within {TOLERANCE:.0%} of the best is m = {choice.width}."
    error = spread(runs.test_rel_l2[runs.width == choice.width], percent)
    evidence = f"It was chosen on validation functions; its test error is {error}."
    if choice.width == runs.width.max():
        evidence += " Nothing wider was run."
    if doubt := _doubt(runs, choice):
        evidence = f"In these runs t{verdict[1:]} {evidence}"
        verdict = f"Cannot tell how wide it must be, since {doubt}."
    return verdict, evidence


def _best_series(ranking: dict[str, pd.DataFrame], name: str, problem: pd.Series) -> Sentence:
    if not ranking:
        return "Cannot choose a variant:", f"{_obstacle(problem)} What follows is about “{name}”."
    best = ranking[name]
    evidence = (
        f"“{name}” has the lowest validation error, with a test error of "
        f"{at_width(best, 'test_rel_l2', percent)}. What follows is about it."
    )
    rivals = [
        f"“{other}”"
        for other, runs in list(ranking.items())[1:]
        if not verdicts.below(best.validation_rel_l2, runs.validation_rel_l2)
    ]
    if not verdicts.enough_seeds(best):
        return f"Cannot tell which variant is best, since {Effect.FEW_SEEDS}.", evidence
    if rivals:
        doubt = f"the seeds do not rule out {listed(rivals)}"
        return f"Cannot tell which variant is best, since {doubt}.", evidence
    return "One variant is best.", evidence


def _comparable(ranking: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The series whose loss is over the same points, and in the same units, as the best one's."""

    def meaning(runs: pd.DataFrame) -> tuple[Any, Any]:
        return runs.training.iloc[0]["points"], runs.training.iloc[0]["normalise"]

    return {
        f"“{name}” at m = {runs.width.iloc[0]}": runs
        for name, runs in ranking.items()
        if meaning(runs) == meaning(next(iter(ranking.values())))
    }


def _empty_gain(settings: dict[str, pd.DataFrame]) -> list[Sentence]:
    if not (pair := verdicts.empty_gain(settings)):
        return []
    loss, error = (
        " to ".join(write(settings[key][measure].median()) for key in pair)
        for measure, (_, write) in OUTCOMES.items()
    )
    change = f"the loss fell from {loss}, and the test error went from {error}."
    return [(f"{_EMPTY_GAIN}:", f"from {pair[0]} to {pair[1]} {change}")]


def _beaten(chosen: pd.DataFrame, problem: pd.Series) -> list[Sentence]:
    """The simplest baseline that does as well as the chosen width, if one does."""
    for name, error in (
        ("Predicting the mean training output", problem.mean_rel_l2),
        ("A linear map, fitted by least squares to all output points,", problem.linear_rel_l2),
    ):
        if error <= chosen.test_rel_l2.median():
            own = at_width(chosen, "test_rel_l2", percent)
            return [(f"{name} does at least as well:", f"{percent(error)} against {own}.")]
    return []


def _rates(runs: pd.DataFrame, sweep: pd.DataFrame) -> Sentence:
    rates = runs.groupby("width").learning_rate.first()
    evidence = listed(f"{scientific(rate)} at m = {width}" for width, rate in rates.items()) + "."
    if len(edge := rates[rates.isin(sweep.learning_rate.agg(["min", "max"]))]):
        evidence += f" At m = {listed(edge.index)} that is the lowest or highest rate tried."
    return "Each width is at its own best rate:", evidence


def _row(runs: pd.DataFrame) -> dict[str, str]:
    row = {}
    for measure, (name, _) in OUTCOMES.items():
        effect = verdicts.effect(runs, measure)
        told = effect in (Effect.LOWER, Effect.HIGHER)
        row[f"Wider: {name}"] = str(effect) if told else "cannot tell"
    width, error = "cannot choose", ""
    if choice := verdicts.choose_width(runs):
        width = f"cannot tell ({choice.width}?)" if _doubt(runs, choice) else str(choice.width)
        error = percent(runs.test_rel_l2[runs.width == choice.width].median())
    pair = verdicts.empty_gain(verdicts.by_width(runs))
    notes = (
        ["m = {} to {}: lower loss, but not a much better operator".format(*pair)] if pair else []
    )
    notes += [f"diverged at {divergences(runs)}"] * bool(runs.diverged.any())
    row |= {f"Narrowest within {TOLERANCE:.0%}": width, "Its test error": error}
    return row | {"Notes": "; ".join(notes)}

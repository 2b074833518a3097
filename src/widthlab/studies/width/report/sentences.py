"""The answers in plain words."""

from typing import Any

import pandas as pd

from widthlab.reporting.ratios import TOLERANCE, Effect, Ratio, end_widths
from widthlab.reporting.wording import (
    LOSS,
    MEASURES,
    TEST,
    VALIDATION,
    at_width,
    listed,
    mishaps,
    model_title,
    percent,
    scientific,
)
from widthlab.studies.width.analysis import verdicts
from widthlab.studies.width.analysis.answer import Answer, rank_models
from widthlab.studies.width.analysis.series import rate_sweeps
from widthlab.studies.width.analysis.verdicts import Ranking

WITHIN = f"{TOLERANCE - 1:.0%}"
JUDGED = LOSS, VALIDATION
_EMPTY_GAIN = "A lower training loss did not give a much better operator"
_DID = {
    Effect.LOWER: "lowered the {}",
    Effect.HIGHER: "raised the {}",
    Effect.NO_CHANGE: f"did not change the {{}} by more than {WITHIN}",
}
Sentence = tuple[str, str]
"""What is concluded, and the evidence."""


def findings(answer: Answer) -> list[Sentence]:
    sentences = []
    if len(answer.series) > 1:
        verdict, evidence = _winner(answer.ranking, "variant", f"“{answer.name}”")
        sentences.append((verdict, f"{evidence} What follows is about “{answer.name}”."))
    sentences += [*(_effect(answer, measure) for measure in JUDGED), _choice(answer)]
    if answer.name in (sweeps := rate_sweeps(answer.cell)):
        sentences.append(_rates(answer.runs, sweeps[answer.name]))
    return sentences


def warnings(answer: Answer) -> list[Sentence]:
    widths = {f"m = {width}": seeds for width, seeds in verdicts.by_width(answer.runs).items()}
    found = _empty_gain(widths) + _empty_gain(_comparable(answer.ranking))
    found += _beaten(answer) + _test_disagrees(answer)
    runs = answer.cell.runs
    if counts := [f"{n} {status}" for status, n in runs.status[~runs.ok].value_counts().items()]:
        evidence = "No verdict rests on such a run. They are listed under Training."
        found.append((f"Of {len(runs)} runs, {' and '.join(counts)}.", evidence))
    return found


def best_model(by_model: dict[str, Answer]) -> Sentence:
    models = rank_models(by_model)
    return _winner(models, "model", model_title(models.winner))


def series_table(answer: Answer) -> pd.DataFrame:
    """A row for each series and, after them, each variant that is part of a sweep."""
    series = dict(answer.series)
    for sweep in rate_sweeps(answer.cell).values():
        series |= dict(list(sweep.groupby("variant", sort=False)))
    return pd.DataFrame({"Variant": name} | _row(answer, runs) for name, runs in series.items())


def overview(answers: list[Answer]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Case": answer.cell.subject + f" ({answer.name})" * answer.cell.has_variants}
        | _row(answer, answer.runs)
        for answer in answers
    )


def _effect(answer: Answer, measure: str) -> Sentence:
    runs, (name, write) = answer.runs, MEASURES[measure]
    ratio = answer.wider(runs, measure)
    if ratio.doubt:
        verdict = f"Cannot tell whether wider lowers the {name}, since {ratio.doubt}."
    else:
        verdict = f"Wider {_DID[ratio.effect].format(name)}."
    evidence = []
    if runs[measure].notna().any():
        ends = (at_width(end, measure, write) for end in end_widths(runs))
        evidence.append(f"It is {' and '.join(dict.fromkeys(ends))}.")
    if not ratio.obstacle:
        evidence.append(f"The ratio is {ratio}.")
    elif not (rest := answer.wider(sound := _sound(runs), measure)).obstacle:
        span = f"from m = {sound.width.min()} to {sound.width.max()}, where every run is ok"
        evidence.append(f"The ratio {span}, is {rest}.")
    if better := verdicts.beats_widest(runs, measure):
        evidence.append(f"The widest did worse than m = {listed(better)}.")
    if measure == VALIDATION and not (tested := answer.wider(runs, TEST)).obstacle:
        evidence.append(f"On the test functions the ratio is {tested}.")
    return verdict, " ".join(evidence)


def _sound(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.groupby("width").ok.transform("all")]


def _choice(answer: Answer) -> Sentence:
    if not (choice := answer.choice):
        return "Cannot choose a width:", f"{answer.obstacle}."
    run = choice.run
    verdict = f"The narrowest width within {WITHIN} of the best is m = {run.width}."
    evidence = (
        f"Its best run on the validation functions is {run.file}, with a test error of "
        f"{percent(run[TEST])} (relative L2 error {percent(run.test_rel_l2)})."
    )
    if run.width == answer.runs.width.max():
        evidence += " Nothing wider was run."
    if choice.doubt:
        verdict = f"Cannot tell how wide it must be, since {choice.doubt}."
        evidence = f"The likeliest width is m = {run.width}. {evidence}"
    return verdict, evidence


def _winner(ranking: Ranking, what: str, name: str) -> Sentence:
    if not ranking.winner:
        return f"Cannot choose a {what}:", f"{ranking.doubt}."
    best, *others = ranking.runs.values()
    evidence = f"{name} has the lowest validation error: {at_width(best, VALIDATION, percent)}."
    if others:
        evidence += f" Its ratio to the next is {Ratio.between(best, others[0], VALIDATION)}."
    if ranking.doubt:
        return f"Cannot tell which {what} is best, since {ranking.doubt}.", evidence
    return f"The best {what} is {name}.", evidence


def _comparable(ranking: Ranking) -> dict[str, pd.DataFrame]:
    """The series whose loss is the same measure, over the same points, as the best one's."""

    def meaning(runs: pd.DataFrame) -> list[Any]:
        return [runs.training.iloc[0].get(key) for key in ("loss", "points", "normalise")]

    return {
        f"“{name}” at m = {runs.width.iloc[0]}": runs
        for name, runs in ranking.runs.items()
        if meaning(runs) == meaning(ranking.runs[ranking.winner])
    }


def _empty_gain(settings: dict[str, pd.DataFrame]) -> list[Sentence]:
    if not (pair := verdicts.empty_gain(settings)):
        return []
    loss, error = (Ratio.between(settings[pair[1]], settings[pair[0]], m) for m in JUDGED)
    change = f"the ratio of the losses is {loss}, and that of the validation errors {error}."
    return [(f"{_EMPTY_GAIN}:", f"from {pair[0]} to {pair[1]} {change}")]


def _beaten(answer: Answer) -> list[Sentence]:
    """The simplest baseline that does as well as the width that is shown, if one does."""
    shown, problem = answer.shown, answer.cell.problem
    for name, error in (
        ("Predicting the mean training output", problem.mean_scaled_rmse),
        ("A linear map, fitted by least squares to all output points,", problem.linear_scaled_rmse),
    ):
        if error <= shown[TEST].median():
            own = at_width(shown, TEST, percent)
            return [(f"{name} does at least as well:", f"{percent(error)} against {own}.")]
    return []


def _test_disagrees(answer: Answer) -> list[Sentence]:
    """The intervals are over seeds, so only a second held-out set shows the luck of the first."""
    validated, tested = (answer.wider(answer.runs, m).effect for m in (VALIDATION, TEST))
    if validated == tested or Effect.CANNOT_TELL in (validated, tested):
        return []
    evidence = "The two sets are too small, or unlike each other."
    return [(f"On the test functions, wider {_DID[tested].format('error')}.", evidence)]


def _rates(runs: pd.DataFrame, sweep: pd.DataFrame) -> Sentence:
    rates = runs.groupby("width").learning_rate.first()
    evidence = listed(f"{scientific(rate)} at m = {width}" for width, rate in rates.items()) + "."
    if len(edge := rates[rates.isin(sweep.learning_rate.agg(["min", "max"]))]):
        evidence += f" At m = {listed(edge.index)} that is the lowest or highest rate tried."
    return "Each width is at its own best rate:", evidence


def _row(answer: Answer, runs: pd.DataFrame) -> dict[str, str]:
    row = {f"Wider: {MEASURES[m][0]}": answer.wider(runs, m).effect.value for m in JUDGED}
    width, error = "cannot choose", ""
    if choice := verdicts.choose_width(runs):
        width = ("cannot tell ({}?)" if choice.doubt else "{}").format(choice.run.width)
        error = percent(choice.run[TEST])
    pair = verdicts.empty_gain(verdicts.by_width(runs))
    notes = [pair and "m = {} to {}: lower loss, but not a much better operator".format(*pair)]
    row |= {f"Narrowest within {WITHIN}": width, "Its test error": error}
    return row | {"Notes": "; ".join(filter(None, [*notes, mishaps(runs)]))}

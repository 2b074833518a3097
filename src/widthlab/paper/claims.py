"""The empirical claims of the paper's section 8 and appendix F, each judged by a fixed rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from widthlab.paper import settings as paper
from widthlab.reporting.wording import OUTCOMES, at_width, listed, plain, scientific, spread
from widthlab.studies.width.analysis.results import PROBLEM_TITLES, Results
from widthlab.studies.width.analysis.verdicts import below, ends

WIDER = 200
"""From this width on, a network is one of the paper's "wider" ones."""
_AROUND = 10  # "around" a power of ten is within this factor of it
_ACCURATE = 0.01  # an error that a plot of the solution does not show
_LEVEL = 2  # convergence is timed to this multiple of the higher of two final losses
_MEASURES = OUTCOMES | {
    "steps_to_level": ("steps to a common loss", lambda n: plain(n) if n < np.inf else "never"),
}
Cell = tuple[str, str]
"""A model and a kind of problem."""
Finding = tuple[bool, str]
"""Whether a claim holds, and the measurement in words."""


@dataclass(frozen=True)
class Claim:
    place: str
    statement: str
    cells: list[Cell]
    rule: Callable[..., Finding]
    """Takes the runs of each cell."""
    compares_widths: bool = True


def judge_claims(results: Results) -> pd.DataFrame:
    """A row of text per claim."""
    rows = [(claim.place, claim.statement, *_judge(results, claim)) for claim in _claims()]
    return pd.DataFrame(rows, columns=["Section", "Claim", "Verdict", "Measured", "Runs"])


def _claims() -> Iterator[Claim]:
    cells: list[Cell] = list(product(paper.MODELS, paper.KINDS))
    don_a, don_d, don_b, fno_a, fno_d, fno_b = cells
    for measure, effect in (
        ("tail_loss", "reaches a lower training loss"),
        ("steps_to_level", "converges faster"),
    ):
        for cell in cells:
            yield Claim("8", f"{_name(cell)}: wider {effect}.", [cell], partial(_falls, measure))
    for cell, loss in ((don_a, 1e-12), (fno_a, 1e-5)):
        statement = f"{_name(cell)}: wider networks reach a loss around {scientific(loss)}."
        yield Claim("8", statement, [cell], partial(_is_around, loss), compares_widths=False)
    for measure, effect, more, less in (
        ("tail_loss", "lowers the loss", don_a, don_d),
        ("tail_loss", "lowers the loss", fno_d, fno_a),
        ("tail_loss", "lowers the loss", fno_b, don_b),
        ("steps_to_level", "speeds convergence", fno_b, don_b),
    ):
        statement = f"Width {effect} more for the {_name(more)} than for the {_name(less)}."
        yield Claim("8", statement, [more, less], partial(_gains_more, measure))
    for cell in (don_a, fno_a):
        statement = f"{_name(cell)}: the operator is learned to high accuracy."
        yield Claim("F.1", statement, [cell], _is_accurate, compares_widths=False)
    for (section, kind), model in product(enumerate(paper.KINDS, 1), paper.MODELS):
        statement = f"{_name((model, kind))}: wider gives more accurate solutions."
        yield Claim(f"F.{section}", statement, [(model, kind)], partial(_falls, "test_rel_l2"))


def _judge(results: Results, claim: Claim) -> tuple[str, str, str]:
    """The verdict, the measurement and the runs behind them."""
    found = [_runs_of(results, cell) for cell in claim.cells]
    if absent := [c for c, (runs, _) in zip(claim.cells, found, strict=True) if runs.empty]:
        return "not run", "", f"The study has no {listed(map(_name, absent))}."
    cells = [_with_speed(results, _in_paper_range(runs)) for runs, _ in found]
    runs = pd.concat(cells)
    lacks = [f"the paper's {keys}" for keys in [listed(k for _, ks in found for k in ks)] if keys]
    if not claim.compares_widths:
        lacks += [f"m ≥ {WIDER}"] * (not WIDER <= runs.width.max() <= paper.WIDTHS[1])
    elif runs.width[runs.width.between(*paper.WIDTHS)].nunique() < 2:
        lacks.append("two widths from {} to {}".format(*paper.WIDTHS))
    holds, measured = claim.rule(*cells)
    variant = f"; variant {listed(runs.variant)}" * results.has_variants
    ran = f"m = {listed(runs.width)}; seeds {listed(runs.seed)}{variant}."
    if lacks:
        return "not run", measured, f"{ran} Needs {' and '.join(lacks)}."
    return "reproduced" if holds else "not reproduced", measured, ran


def _runs_of(results: Results, cell: Cell) -> tuple[pd.DataFrame, list[str]]:
    """The first variant with the paper's settings, or else the first; and how it departs."""
    runs = results.where(model=cell[0]).runs
    runs = runs[runs.problem.map(results.problems.kind) == cell[1]]
    candidates = [
        (rows, paper.departures(rows.iloc[0], results.problems.loc[problem]))
        for (_, problem), rows in runs.groupby(["variant", "problem"], sort=False)
    ]
    return min(candidates, key=lambda candidate: bool(candidate[1]), default=(runs, []))


def _in_paper_range(runs: pd.DataFrame) -> pd.DataFrame:
    """Widths outside it only serve to show something where the claim counts as not run."""
    inside = runs[runs.width.between(*paper.WIDTHS)]
    return inside if inside.width.nunique() > 1 or inside.width.max() >= WIDER else runs


def _with_speed(results: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """Add the first logged step at which each run is at a loss that both end widths reach."""
    finals = pd.Series([end.tail_loss.median() for end in ends(runs)])
    reached = results.history(runs) <= _LEVEL * finals[np.isfinite(finals)].max()
    steps = reached.mul(reached.index, axis=0).where(reached).min()
    return runs.assign(steps_to_level=steps.where(~runs.diverged).fillna(np.inf))


def _falls(measure: str, runs: pd.DataFrame) -> Finding:
    narrow, wide = ends(runs)
    shown = listed(_at_width(measure, end) for end in (narrow, wide))
    return below(wide[measure], narrow[measure]), f"{_MEASURES[measure][0]} {shown}"


def _is_around(loss: float, runs: pd.DataFrame) -> Finding:
    wide = ends(runs)[1]
    lowest = f"lowest logged {scientific(wide.min_loss.min())}"
    holds = loss / _AROUND <= wide.tail_loss.median() <= loss * _AROUND
    return holds, f"training loss {_at_width('tail_loss', wide)}; {lowest}"


def _is_accurate(runs: pd.DataFrame) -> Finding:
    wide = ends(runs)[1]
    return wide.test_rel_l2.median() <= _ACCURATE, f"test error {_at_width('test_rel_l2', wide)}"


def _gains_more(measure: str, more: pd.DataFrame, less: pd.DataFrame) -> Finding:
    if more.width.nunique() < 2:
        return False, ""
    if any(end.diverged.any() for runs in (more, less) for end in ends(runs)):
        return False, "a run diverged"

    def gain(runs: pd.DataFrame) -> pd.Series:
        narrow, wide = (end.set_index("seed")[measure] for end in ends(runs))
        return narrow / wide

    factors = " against ".join(spread(gain(runs), plain) for runs in (more, less))
    holds = below(gain(less), gain(more)) and gain(more).min() > 1
    return holds, f"{_MEASURES[measure][0]} divided by {factors}"


def _at_width(measure: str, runs: pd.DataFrame) -> str:
    return at_width(runs, measure, _MEASURES[measure][1])


def _name(cell: Cell) -> str:
    problem = PROBLEM_TITLES[cell[1]]
    return f"{cell[0].upper()} on {problem if problem == 'Burgers' else problem.lower()}"

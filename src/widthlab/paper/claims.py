"""The empirical claims of the paper's section 8 and appendix F, each judged by a fixed rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import pandas as pd

from widthlab.paper import settings as paper
from widthlab.reporting.ratios import Effect, Ratio, end_widths, wider
from widthlab.reporting.results import Results
from widthlab.reporting.wording import (
    EQUATION_TITLES,
    LOSS,
    MEASURES,
    TEST,
    at_width,
    listed,
    plain,
    scientific,
)

WIDER = 200
"""From this width on, a network is one of the paper's "wider" ones."""
_AROUND = 10  # "around" a power of ten is within this factor of it
_ACCURATE = 0.01  # an error that a plot of the solution does not show
_LEVEL = 2  # convergence is timed to this multiple of the highest final loss
_SPEED = "steps_to_level"
_MEASURES = MEASURES | {_SPEED: ("steps to a common loss", plain)}
Cell = tuple[str, str]
"""A model and an equation."""


class Finding(NamedTuple):
    holds: bool | None
    """None if the seeds leave it open."""
    ratio: Ratio
    """What it rests on."""
    measured: str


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
    cells: list[Cell] = list(product(paper.MODELS, paper.EQUATIONS))
    don_a, don_d, don_b, fno_a, fno_d, fno_b = cells
    for measure, effect in ((LOSS, "reaches a lower training loss"), (_SPEED, "converges faster")):
        for cell in cells:
            yield Claim("8", f"{_name(cell)}: wider {effect}.", [cell], partial(_falls, measure))
    for cell, loss in ((don_a, 1e-12), (fno_a, 1e-5)):
        statement = f"{_name(cell)}: wider networks reach a loss around {scientific(loss)}."
        yield Claim("8", statement, [cell], partial(_is_around, loss), compares_widths=False)
    for measure, effect, more, less in (
        (LOSS, "lowers the loss", don_a, don_d),
        (LOSS, "lowers the loss", fno_d, fno_a),
        (LOSS, "lowers the loss", fno_b, don_b),
        (_SPEED, "speeds convergence", fno_b, don_b),
    ):
        statement = f"Width {effect} more for the {_name(more)} than for the {_name(less)}."
        yield Claim("8", statement, [more, less], partial(_gains_more, measure))
    for cell in (don_a, fno_a):
        statement = f"{_name(cell)}: the operator is learned to high accuracy."
        rule = partial(_lies_within, TEST, 0, _ACCURATE)
        yield Claim("F.1", statement, [cell], rule, compares_widths=False)
    for (section, equation), model in product(enumerate(paper.EQUATIONS, 1), paper.MODELS):
        statement = f"{_name((model, equation))}: wider gives more accurate solutions."
        yield Claim(f"F.{section}", statement, [(model, equation)], partial(_falls, TEST))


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
    elif any(cell.width[cell.width.between(*paper.WIDTHS)].nunique() < 2 for cell in cells):
        lacks.append("two widths from {} to {}".format(*paper.WIDTHS))
    elif len({(cell.width.min(), cell.width.max()) for cell in cells}) > 1:
        lacks.append("the same narrowest and widest width for both")
    holds, ratio, measured = claim.rule(*cells)
    variant = f"; variant {listed(runs.variant)}" * results.has_variants
    ran = f"m = {listed(runs.width)}; seeds {listed(runs.seed)}{variant}."
    if lacks:
        return "not run", measured, f"{ran} Needs {' and '.join(lacks)}."
    if holds is None:
        reason = ratio.obstacle or "the seeds differ too much"
        return "cannot tell", measured, f"{ran} Cannot tell, since {reason}."
    verdict = "reproduced" if ratio.has_interval else "indicated"
    return verdict if holds else f"not {verdict}", measured, ran


def _runs_of(results: Results, cell: Cell) -> tuple[pd.DataFrame, list[str]]:
    """The first variant with the paper's settings, or else the first; and how it departs."""
    runs = results.where(model=cell[0]).runs
    runs = runs[runs.problem.map(results.problems.equation) == cell[1]]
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
    """Add the first logged step with a loss that every run of the two end widths reaches."""
    reached = results.history(runs) <= _LEVEL * pd.concat(end_widths(runs))[LOSS].max()
    steps = reached.mul(reached.index, axis=0).where(reached).min()
    return runs.assign(**{_SPEED: steps.reindex(runs.index).where(runs.ok)})


def _falls(measure: str, runs: pd.DataFrame) -> Finding:
    ratio, (name, write) = wider(runs, measure), _MEASURES[measure]
    shown = listed(at_width(end, measure, write) for end in end_widths(runs))
    return Finding(_is_lower(ratio), ratio, f"{name} {shown}; ratio {ratio}")


def _gains_more(measure: str, more: pd.DataFrame, less: pd.DataFrame) -> Finding:
    here, there = wider(more, measure), wider(less, measure)
    ratio = here / there
    parts = {_is_lower(here), _is_lower(ratio)}
    holds = None if ratio.obstacle or (None in parts and False not in parts) else all(parts)
    shown = f"{_MEASURES[measure][0]}: ratio {here} against {there}; their ratio {ratio}"
    return Finding(holds, ratio, "" if ratio.obstacle else shown)


def _is_around(loss: float, runs: pd.DataFrame) -> Finding:
    found = _lies_within(LOSS, loss / _AROUND, loss * _AROUND, runs)
    lowest = scientific(end_widths(runs)[1].min_loss.min())
    return found._replace(measured=f"{found.measured}; lowest logged {lowest}")


def _lies_within(measure: str, least: float, most: float, runs: pd.DataFrame) -> Finding:
    wide, (name, write) = end_widths(runs)[1], _MEASURES[measure]
    mean, shown = Ratio.of(wide, measure), f"{name} {at_width(wide, measure, write)}"
    low, high = mean.ends
    if mean.has_interval:
        shown += f"; geometric mean {mean.written(write)}"
    holds = True if least <= low <= high <= most else False if high < least or low > most else None
    return Finding(holds, mean, shown)


def _is_lower(ratio: Ratio) -> bool | None:
    return None if ratio.indicated == Effect.CANNOT_TELL else ratio.indicated == Effect.LOWER


def _name(cell: Cell) -> str:
    problem = EQUATION_TITLES[cell[1]]
    return f"{cell[0].upper()} on {problem if problem == 'Burgers' else problem.lower()}"

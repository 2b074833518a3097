"""A width study's report.html, and its table of the paper's claims."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from widthlab.paper.claims import judge_claims
from widthlab.reporting.figure_files import encoded
from widthlab.reporting.page import write_page
from widthlab.reporting.ratios import CONFIDENCE
from widthlab.reporting.results import Results
from widthlab.reporting.style import styled
from widthlab.reporting.wording import listed
from widthlab.studies.width.analysis.answer import answers
from widthlab.studies.width.figures.curvature import curvature
from widthlab.studies.width.figures.solutions import typical_and_worst
from widthlab.studies.width.figures.widths import widths
from widthlab.studies.width.report import sentences, tables

_TEMPLATES = Path(__file__).parent / "templates"


def write_report(
    summary: Path, figures: dict[str, dict[str, Any]], captions: dict[str, str], claims: bool
) -> None:
    """Write beside the summary, whose `figures` have been drawn."""
    results, folder = Results.read(summary), summary.parent
    runs = results.runs
    finished = runs[runs.status != "failed"]
    found = answers(results)
    every = [answer for by_model in found.values() for answer in by_model.values()]
    judged = judge_claims(results) if claims else pd.DataFrame()
    shared_keys, other_keys = tables.training(results)
    with styled():
        costs = [
            _inline(widths(results.where(problem=problem), ("width", "parameters", "seconds")))
            for problem in results.problem_order
        ]
        examples = [
            _inline(typical_and_worst(replace(results, runs=a.shown[:1])))
            for a in every
            if len(a.shown)
        ]
        curvatures = [png for answer in every for png in _curvature(answer.cell)]
    scope = {
        "study": results.study,
        "widths": listed(results.widths),
        "seeds": listed(runs.seed),
        "devices": listed(finished.device + ", " + finished.precision),
        "versions": sorted(set(finished.versions)),
        "claims": judged,
    }
    write_page(
        folder / "report.html",
        _TEMPLATES,
        **scope,
        runs=runs,
        has_variants=results.has_variants,
        confidence=f"{CONFIDENCE:.0%}",
        problems={results.title(problem): by_model for problem, by_model in found.items()},
        sentences=sentences,
        channels=partial(tables.channels, results),
        overview=sentences.overview(every),
        stored=_stored(folder, figures, runs.variant.iloc[0]),
        captions=captions,
        costs=costs,
        examples=examples,
        curvatures=curvatures,
        curvature_table=tables.curvatures(results) if curvatures else None,
        measurements=tables.measurements(results),
        not_ok=tables.not_ok(results),
        data=tables.data(results),
        checks=tables.checks(results),
        shared_keys=shared_keys,
        other_keys=other_keys,
        fingerprint=results.summary.attrs["fingerprint"],
    )
    if claims:
        steps = listed(training["steps"] for training in runs.training)
        write_page(folder / "claims.md", _TEMPLATES, **scope, steps=steps)
    else:
        (folder / "claims.md").unlink(missing_ok=True)


def _inline(figure: Figure) -> bytes:
    return encoded(figure, dpi=130)


def _curvature(cell: Results) -> list[bytes]:
    """The first variant that has measurements; the table holds them all."""
    measured = cell.history(cell.runs, "loss_hessian_max").notna().any()
    variants = cell.runs.variant[measured].unique()
    return [_inline(curvature(cell.where(variant=variant))) for variant in variants[:1]]


def _stored(
    folder: Path, figures: dict[str, dict[str, Any]], variant: str
) -> dict[str, list[bytes]]:
    """The PNGs of each drawing, without those that show another variant alone."""
    stored: dict[str, list[bytes]] = {}
    for name, figure in sorted(figures.items()):
        if figure["runs"].get("variant", variant) == variant:
            png = (folder / "figures" / f"{name}.png").read_bytes()
            stored.setdefault(figure["drawing"], []).append(png)
    return stored

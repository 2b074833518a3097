"""The figures and the report of a width study."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from widthlab.engine.jobs import Job, Plan
from widthlab.paper.figures import LOSSES, SCHEMATICS, SOLUTIONS
from widthlab.paths import ROOT
from widthlab.reporting import templates_digest
from widthlab.studies.problems import PlannedProblem
from widthlab.studies.width import grid
from widthlab.studies.width.analysis.series import recipe
from widthlab.studies.width.config import Study


def plan_figures(plan: Plan, study: Study, problems: list[PlannedProblem]) -> None:
    """One job draws all figures: starting Python costs more than drawing most of them."""
    figures: dict[str, dict[str, Any]] = {}
    for name, drawing, runs in _figures(study, problems):
        while name.lower() in map(str.lower, figures):  # users' names can join to the same one
            name += "_"
        figures[name] = {"drawing": drawing, "runs": runs}
    summary = plan.jobs["summary"]["summary"]
    inputs = {
        "summary": [summary.outputs[0], summary.done],
        "evaluations": summary.inputs["evaluations"],
    }
    files = [f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf")]
    drawing_job = Job(
        code=("widthlab.studies.width.figures.drawing",),
        settings={"figures": figures},
        inputs=inputs,
    )
    stamp = plan.publish("figures", "figures", drawing_job, *files)

    claims = any((model, _equation(p)) in SOLUTIONS for model, p in product(study.models, problems))
    captions = {figure["drawing"]: _caption(figure["drawing"]) for figure in figures.values()}
    settings = {"figures": figures, "captions": captions, "claims": claims}
    report = Job(
        code=("widthlab.studies.width.report.write",),
        settings=settings,
        inputs=inputs | {"figures": [*(plan.folder / file for file in files[::2]), stamp]},
        identity=[settings, templates_digest(Path(__file__).parents[1])],
    )
    plan.publish("report", "report", report, "report.html", *["claims.md"] * claims)


def _caption(drawing: str) -> str:
    """`snakemake --report` and report.html show the same words."""
    return (ROOT / "workflow" / "report" / f"{drawing}.rst").read_text(encoding="utf-8")


def _figures(
    study: Study, problems: list[PlannedProblem]
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each figure's name, its drawing, and the runs that it shows."""
    first, *others = study.variants
    for model in study.models:
        runs = {"model": model, "variant": first}
        yield LOSSES.get(model, f"loss_{model}"), "losses", runs
        if model in SCHEMATICS:
            yield *SCHEMATICS[model], runs
    for problem in problems:
        yield f"width_{problem.name}", "widths", {"problem": problem.name}
    numbered = dict(SOLUTIONS)
    for model, problem in product(study.models, problems):
        cell, runs = f"{model}_{problem.name}", {"model": model, "problem": problem.name}
        name = numbered.pop((model, _equation(problem)), f"solution_{cell}")
        yield name, "solutions", runs | {"variant": first}
        for variant in others:
            yield f"solution_{cell}_{variant}", "solutions", runs | {"variant": variant}
        if others:
            yield f"variants_{cell}", "variant_losses", runs
        if _sweeps_rates(study, model, problem):
            yield f"rates_{cell}", "rates", runs


def _equation(problem: PlannedProblem) -> str:
    return type(problem.settings).__name__


def _sweeps_rates(study: Study, model: str, problem: PlannedProblem) -> bool:
    runs = [grid.resolve(study, variant, model, problem) for variant in study.variants]
    distinct = {(recipe(run.acting), run.training.learning_rate) for run in runs}
    rates = Counter(key for key, _ in distinct)
    return problem.sizes.validation_samples > 0 and max(rates.values()) > 1

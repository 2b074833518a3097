"""The jobs of a theory study: data, measurements, tables, figures and the report."""

from pathlib import Path
from typing import Any

from widthlab.config.messages import validated
from widthlab.engine.hardware import Hardware
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError
from widthlab.reporting import templates_digest
from widthlab.studies.problems import PlannedProblem, plan_problem
from widthlab.studies.theory.config import TheoryStudy
from widthlab.studies.theory.figures import FIGURES
from widthlab.studies.theory.settings import Subsample, TheoryJob

TABLES = ("theory.csv", "theory_slopes.csv", "theory_verdicts.csv")


def plan_theory_study(plan: Plan, entry: dict[str, Any], hardware: Hardware) -> None:
    """Every job runs on one CPU thread, whatever the hardware."""
    study = validated(TheoryStudy, entry, f"studies.{plan.study}")
    data = {}
    for name, keys in sorted(study.problems.items()):
        problem = plan_problem(plan, name, keys)
        if reason := _unfit(problem, study.subsample):
            raise WidthlabError(f"studies.{plan.study}.problems.{name}: {reason}.")
        data[name] = problem.data
    files = [_plan_measurement(plan, setting, job, data) for setting, job in study.jobs()]
    tables = Job(code=("widthlab.studies.theory.analysis.verdicts",), inputs={"measured": files})
    stamp = plan.publish("theory_tables", "theory_tables", tables, *TABLES, "theory_sources.csv")
    sources = [*(plan.folder / table for table in TABLES), stamp]

    measured, captions, pictures = _measured(study), {}, []
    for name, drawing in FIGURES.items():
        if drawing.needs in measured:
            pictures += _plan_figure(plan, name, sources)
            captions[name] = drawing.caption
    config = study.model_dump(mode="json", exclude_none=True)
    settings = {"study": plan.study, "config": config, "captions": captions}
    links = [plan.folder / "data" / f"{name}.nc" for name in data]
    report = Job(
        code=("widthlab.studies.theory.report",),
        settings=settings,
        inputs={"measured": files[0], "tables": sources, "figures": pictures, "data": links},
        identity=[settings, templates_digest(Path(__file__).parent)],
    )
    plan.publish("theory_report", "theory_report", report, "report.html")


def _measured(study: TheoryStudy) -> set[str]:
    """The study's contents, in the terms of a figure's `needs`."""
    jobs = [job for _, job in study.jobs()]
    found: set[str] = {job.reading.dft for job in jobs}
    found |= {job.model for job in jobs if job.reading.dft == "unitary"}
    return found | {"descent" for job in jobs if any(job.descents.values())}


def _plan_figure(plan: Plan, name: str, sources: list[Path]) -> list[Path]:
    """Return its PNG and its stamp."""
    function, caption = (
        f"widthlab.studies.theory.figures.{FIGURES[name].function}",
        FIGURES[name].caption,
    )
    settings = {"function": function, "study": plan.study}
    job = Job(
        code=("widthlab.studies.theory.figures.draw", function),
        settings=settings,
        inputs={"tables": sources},
        context={"caption": caption},
    )
    pdf, png = (f"figures/theory_{name}.{suffix}" for suffix in ("pdf", "png"))
    return [plan.folder / png, plan.publish("theory_figure", name, job, pdf, png)]


def _plan_measurement(plan: Plan, setting: str, job: TheoryJob, data: dict[str, Path]) -> Path:
    planned = Job(
        code=("widthlab.studies.theory.measurement.job",),
        settings=job.model_dump(mode="json"),
        inputs={"data": [data[problem] for problem in job.descents]},
        resources=_resources(job),
    )
    stem = f"{job.model}/{setting}/width{job.width}-seed{job.seed}"
    return plan.add("curvature", "curvature", stem, planned)


def _resources(job: TheoryJob) -> dict[str, int]:
    """Generous: both grow with the number of weights, and with the width times the data."""
    rows = job.subsample.functions * job.subsample.points
    millions = 2 * job.network.depth * job.width * (job.width + rows) / 1e6
    descents = [descent for descent in job.descents.values() if descent]
    measured = len(job.descents) + sum(len(descent.checkpoints) for descent in descents)
    steps = sum(descent.checkpoints[-1] for descent in descents)
    minutes = millions * max(rows / 128, 1) * (measured + steps / 100) / 3
    return {"mem_mb": round(1000 + 400 * millions), "runtime": round(10 + minutes)}


def _unfit(problem: PlannedProblem, subsample: Subsample) -> str | None:
    """Why the theorems' networks cannot take this problem, if they cannot."""
    sizes = problem.sizes
    if keys := sorted(problem.keys.order):
        return f"{', '.join(keys)} sets how Adam trains, which a theory study never does"
    if sizes.input_channels > 1 or sizes.output_channels > 1:
        return "the theorems cover scalar functions only, and this problem has several channels"
    if sizes.scattered or len(sizes.output_grid) + bool(sizes.times) > 2:
        return "a theory study needs outputs on a grid of one or two axes, time included"
    if sizes.samples < subsample.functions:
        return f"it has {sizes.samples} functions, but subsample.functions = {subsample.functions}"
    return None

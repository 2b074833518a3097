"""The jobs of a theory study: data, measurements, tables, figures and the report."""

from pathlib import Path

from widthlab.config.theory import TheoryStudy
from widthlab.config.theory_job import Subsample, TheoryJob
from widthlab.errors import WidthlabError
from widthlab.planning.hardware import Hardware
from widthlab.planning.jobs import Job, Plan
from widthlab.planning.problems import PlannedProblem, plan_problem

TABLES = ("theory.csv", "theory_slopes.csv", "theory_verdicts.csv")


def plan_theory_study(plan: Plan, study: TheoryStudy, hardware: Hardware) -> None:
    """Every job runs on one CPU thread, whatever the hardware."""
    data = {}
    for name, entry in sorted(study.problems.items()):
        problem = plan_problem(plan, name, entry)
        if reason := _unfit(problem, study.subsample):
            raise WidthlabError(f"studies.{plan.study}.problems.{name}: {reason}.")
        data[name] = problem.data
    files = [_plan_measurement(plan, setting, job, data) for setting, job in study.jobs()]
    tables = Job(("widthlab.analysis.theory.verdicts",), {}, tuple(files))
    plan.publish("theory_tables", "theory_tables", tables, *TABLES)


def _plan_measurement(plan: Plan, setting: str, job: TheoryJob, data: dict[str, Path]) -> Path:
    planned = Job(
        ("widthlab.curvature.theory.job",),
        job.model_dump(mode="json"),
        tuple(data[problem] for problem in job.descents),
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
    if keys := sorted(problem.training.model_fields_set):
        return f"{', '.join(keys)} sets how Adam trains, which a theory study never does"
    if sizes.input_channels > 1 or sizes.output_channels > 1:
        return "the theorems cover scalar functions only, and this problem has several channels"
    if sizes.scattered or len(sizes.output_grid) + bool(sizes.times) > 2:
        return "a theory study needs outputs on a grid of one or two axes, time included"
    if sizes.samples < subsample.functions:
        return f"it has {sizes.samples} functions, but subsample.functions = {subsample.functions}"
    return None

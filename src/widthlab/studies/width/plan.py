"""The jobs of a width study: data, training, evaluation and the summary."""

from itertools import product
from pathlib import Path
from typing import Any

from widthlab.data.layout import Sizes
from widthlab.engine import estimates
from widthlab.engine.fingerprint import code_digest, settings_read
from widthlab.engine.hardware import Hardware
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError
from widthlab.models import MODELS
from widthlab.studies.problems import PlannedProblem, plan_problem
from widthlab.studies.width import grid
from widthlab.studies.width.config import Study
from widthlab.studies.width.figures.plan import plan_figures
from widthlab.training import PROBE
from widthlab.training.losses import LOSSES
from widthlab.training.optimisers import OPTIMISERS
from widthlab.training.settings import Run

MAX_RUNS = 20_000
MAX_PARAMETERS = 2**30


def plan_width_study(plan: Plan, entry: dict[str, Any], hardware: Hardware) -> None:
    where = f"studies.{plan.study}"
    study = Study.read(entry, where)
    count = len(study.variants) * len(study.problems) * len(study.seeds)
    if (count := count * sum(len(study.widths[model]) for model in study.models)) > MAX_RUNS:
        raise WidthlabError(f"{where} has {count:,} runs; the limit is {MAX_RUNS:,}.")
    known = [*MODELS, *study.own_models]
    problems = [
        plan_problem(plan, name, study.problems[name], known) for name in sorted(study.problems)
    ]

    evaluations: dict[str, list[Path]] = {variant: [] for variant in study.variants}
    firsts, failed = [], []
    for variant, model, problem in product(study.variants, study.models, problems):
        try:
            firsts.append(first := grid.resolve(study, variant, model, problem))
            runs = _plan_runs(plan, study, first, problem, hardware)
        except WidthlabError as error:
            named = f", variant {variant}" if len(study.variants) > 1 else ""
            raise WidthlabError(f"{where}, {model} on {problem.name}{named}: {error}") from None
        for job in [job for job in runs if plan.has_failed(job)]:
            labels = {key: job.settings[key] for key in ("model", "problem", "width", "seed")}
            log = job.log.relative_to(plan.folder).as_posix()
            failed.append(labels | {"variant": variant, "training": first.acting, "log": log})
        if sound := [job for job in runs if not plan.has_failed(job)]:
            evaluations[variant].append(_plan_evaluation(plan, sound, problem))
    grid.refuse_idle_keys(study, problems, firsts)
    baselines = {problem.name: _plan_baselines(plan, problem) for problem in problems}

    def relative(path: Path) -> str:
        return path.relative_to(plan.folder).as_posix()

    summary = Job(
        code=("widthlab.studies.width.analysis.write",),
        settings={
            "study": plan.study,
            "evaluations": {
                name: list(map(relative, files)) for name, files in evaluations.items()
            },
            "baselines": {name: relative(file) for name, file in baselines.items()},
            "failed": failed,
        },
        inputs={
            "evaluations": [file for files in evaluations.values() for file in files],
            "baselines": list(baselines.values()),
        },
    )
    tables = "summary.csv", "errors.csv", "answer.csv"
    plan.publish("summary", "summary", summary, "summary.nc", *tables)
    plan_figures(plan, study, problems)


def _plan_runs(
    plan: Plan, study: Study, first: Run, problem: PlannedProblem, hardware: Hardware
) -> list[Job]:
    """Plan a cell's runs at all its widths and seeds."""
    model, training = first.settings, first.training
    code = ["widthlab.training.loop", type(model).__module__, model.network]
    code += LOSSES[training.loss], OPTIMISERS[training.optimiser]
    code += filter(None, [model.user_code, PROBE if training.curvature_steps else None])
    # A key at its default counts only if this run's code reads it, so new keys cost nothing.
    read = {*settings_read(*code), *first.architecture, *training.model_dump(exclude_defaults=True)}
    keys = {key: value for key, value in first.acting.items() if key in read}
    if model.user_code:
        from widthlab.training.dry_step import try_out  # only such a study waits for torch

        try_out(first, problem.sizes)
        keys["factory"] = model.user_code.rpartition(":")[2]
    if training.schedule == "constant" and not training.warmup:
        del keys["steps"]  # a longer run passes through a shorter one, so they share a fingerprint

    jobs = []
    for width, seed in product(study.widths[first.model], study.seeds):
        run = first.model_copy(update={"width": width, "seed": seed})
        requests = _training_resources(run, problem.sizes, hardware)
        device, gpus = ("cuda", hardware.gpus) if requests["gpu"] else ("cpu", {})
        job = Job(
            code=tuple(code),
            settings=run.model_dump(mode="json"),
            inputs={"data": problem.data},
            context={"device": device, "gpus": gpus},
            identity=[run.model, run.problem, width, seed, keys],
            resources=requests,
        )
        stem = f"{run.model}/{run.problem}/width{width}-seed{seed}-steps{training.steps}"
        file = plan.add("train", "runs", stem, job).relative_to(plan.folder / "runs")
        job.context["checkpoint_file"] = str(plan.folder / "checkpoints" / file)
        jobs.append(job)
    return jobs


def _training_resources(run: Run, sizes: Sizes, hardware: Hardware) -> dict[str, int]:
    model, training = run.settings, run.training
    if (weights := model.parameters(run.width, sizes)) > MAX_PARAMETERS:
        raise WidthlabError(
            f"Width {run.width} gives about {weights:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Use a smaller width or a smaller model."
        )
    pairs = grid.batch_rows(model, training, sizes)[1] != "functions"
    step = 3 * int(training.batch_size) * model.multiplications(run.width, sizes, pairs)
    # A user's model may cost far more than its estimate.
    wants = (
        hardware.insists or bool(model.user_code) or estimates.gains_from_gpu(training.steps, step)
    )
    on_gpu = hardware.device == "cuda" and wants
    requests = estimates.training_resources(sizes.values, weights, training.steps, step, on_gpu)
    return requests | {"threads": training.threads, "small": int(hardware.scheduled and not on_gpu)}


def _plan_evaluation(plan: Plan, runs: list[Job], problem: PlannedProblem) -> Path:
    widest, sizes = Run(**runs[-1].settings), problem.sizes
    each = widest.settings.multiplications(widest.width, sizes, pairs=False)
    total = len(runs) * each * (sizes.samples + sizes.validation_samples + sizes.test_samples)
    weights = widest.settings.parameters(widest.width, sizes)
    code, place = "widthlab.evaluation.held_out", f"{widest.model}/{problem.name}"
    job = Job(
        code=(code,),
        inputs={"data": problem.data, "runs": [run.done for run in runs]},
        context={"kept": str(plan.folder / "evaluations" / place), "version": code_digest(code)},
        resources=estimates.evaluation_resources(sizes.values, weights, total),
    )
    return plan.add("evaluate", "evaluations", place, job)


def _plan_baselines(plan: Plan, problem: PlannedProblem) -> Path:
    job = Job(
        code=("widthlab.evaluation.baselines",),
        inputs={"data": problem.data},
        resources=estimates.data_resources(problem.sizes.values),
    )
    return plan.add("baselines", "baselines", problem.name, job)

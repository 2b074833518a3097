"""The jobs of a width study: data, training, evaluation and the summary."""

from pathlib import Path

from widthlab.config.run import Run
from widthlab.engine import estimates
from widthlab.engine.fingerprint import code_digest
from widthlab.engine.hardware import Hardware
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError
from widthlab.models import MODELS, OWN_MODEL
from widthlab.studies.config import Study
from widthlab.studies.problems import PlannedProblem, plan_problem
from widthlab.studies.width import grid
from widthlab.studies.width.figures.plan import plan_figures
from widthlab.training import PROBE

MAX_RUNS = 20_000


def plan_width_study(plan: Plan, study: Study, hardware: Hardware) -> None:
    where = f"studies.{plan.study}"
    problems = [plan_problem(plan, name, entry) for name, entry in sorted(study.problems.items())]
    grid.refuse_idle_keys(study, problems, where)
    cells = [(v, m, problem) for v in study.variants for m in study.models for problem in problems]
    if (count := len(cells) * len(study.widths) * len(study.seeds)) > MAX_RUNS:
        raise WidthlabError(f"{where} has {count:,} runs; the limit is {MAX_RUNS:,}.")

    evaluations: dict[str, list[Path]] = {variant: [] for variant in study.variants}
    for variant, model, problem in cells:
        try:
            evaluation = _plan_cell(plan, study, variant, model, problem, hardware)
        except WidthlabError as error:
            named = f", variant {variant}" if len(study.variants) > 1 else ""
            raise WidthlabError(f"{where}, {model} on {problem.name}{named}: {error}") from None
        evaluations[variant].append(evaluation)
    baselines = {problem.name: _plan_baselines(plan, problem) for problem in problems}

    def relative(path: Path) -> str:
        return path.relative_to(plan.folder).as_posix()

    settings = {
        "study": plan.study,
        "evaluations": {name: list(map(relative, files)) for name, files in evaluations.items()},
        "baselines": {name: relative(file) for name, file in baselines.items()},
    }
    inputs = (*(file for files in evaluations.values() for file in files), *baselines.values())
    summary = Job(("widthlab.studies.width.analysis.summary",), settings, inputs)
    plan.publish("summary", "summary", summary, "summary.nc", "summary.csv")
    plan_figures(plan, study, problems)


def _plan_cell(
    plan: Plan, study: Study, variant: str, model: str, problem: PlannedProblem, hardware: Hardware
) -> Path:
    """Plan the runs of all widths and seeds and their evaluation, and return its file."""
    training = grid.resolve(study, variant, model, problem)
    own = study.own_models.get(model)
    extra = own.model_dump(include={"factory", "options"}) if own else {}
    code = ("widthlab.training.loop", *((OWN_MODEL, own.factory) if own else (MODELS[model],)))
    code += (PROBE,) if training.curvature_steps else ()
    runs = [
        Run(model=model, problem=problem.name, width=width, seed=seed, training=training, **extra)
        for width in study.widths
        for seed in study.seeds
    ]
    if own:
        from widthlab.training.rehearsal import try_out  # only such a study waits for torch

        try_out(runs[0], problem.sizes)
    files = [_plan_run(plan, run, code, problem, hardware) for run in runs]
    evaluating = "widthlab.evaluation.held_out"
    place = f"{model}/{problem.name}"
    job = Job(
        (evaluating,),
        {},
        (problem.data, *files),
        {"kept": plan.folder / "evaluations" / place, "version": code_digest(evaluating)},
        resources=estimates.evaluation_resources(runs, problem.sizes),
    )
    return plan.add("evaluate", "evaluations", place, job)


def _plan_run(
    plan: Plan, run: Run, code: tuple[str, ...], problem: PlannedProblem, hardware: Hardware
) -> Path:
    settings = run.model_dump(mode="json")
    # At a constant rate a longer run passes through a shorter one, so they share a fingerprint.
    unbounded = {"steps"} if run.training.schedule == "constant" else set()
    identity = run.model_dump(mode="json", exclude={"training": unbounded})
    identity["factory"] = run.factory and run.factory.rpartition(":")[2]
    job = Job(
        code,
        settings,
        (problem.data,),
        {"device": hardware.device, "cards": hardware.cards},
        identity=identity,
        resources=estimates.training_resources(run, problem.sizes, hardware.device == "cuda"),
    )
    stem = f"{run.model}/{run.problem}/width{run.width}-seed{run.seed}-steps{run.training.steps}"
    file = plan.add("train", "runs", stem, job)
    job.context["checkpoint_file"] = plan.folder / "checkpoints" / file.relative_to(file.parents[2])
    return file


def _plan_baselines(plan: Plan, problem: PlannedProblem) -> Path:
    resources = estimates.data_resources(problem.sizes)
    job = Job(("widthlab.evaluation.baselines",), {}, (problem.data,), resources=resources)
    return plan.add("baselines", "baselines", problem.name, job)

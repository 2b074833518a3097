"""`widthlab plan`: what the rest of a study will cost, from a short timing on this machine."""

import subprocess
import sys
import time
from collections import Counter
from datetime import timedelta

import pandas as pd
from snakemake.utils import available_cpu_count

from widthlab.data.layout import Sizes
from widthlab.studies.planning import PlannedStudy
from widthlab.training.dry_step import Cost, cost
from widthlab.training.settings import Run

_SECONDS_PER_VALUE = 3e-8  # to make or read one value of a data set
_FIGURES_BYTES = 4e6


def plan(study: PlannedStudy, cores: int | None) -> str:
    planned, cores = study.plan, cores or available_cpu_count()
    every = [(rule, job) for rule, jobs in planned.jobs.items() for job in jobs.values()]
    waiting = [(rule, job) for rule, job in every if not job.done.exists()]
    data = planned.of_rule("data").items()
    sizes = {name.rpartition("-")[0]: Sizes(**job.context["sizes"]) for name, job in data}
    rules = Counter(rule for rule, _ in waiting)
    lines = [f"Jobs: {len(waiting)} to run of {len(every)}"]
    lines += [f"  {rule}: {count}" for rule, count in rules.items()]
    runs = [Run(**job.settings) for rule, job in waiting if rule == "train"]
    if not runs:
        return "\n".join([*lines, "No training is left, and only training is timed."])

    start = _start_seconds()
    costs: dict[str, Cost] = {}
    rows = []
    for run in runs:
        key = run.model_dump_json(exclude={"seed": True, "training": {"learning_rate", "steps"}})
        if key not in costs:
            costs[key] = cost(run, sizes[run.problem], study.hardware.device)
        seconds = start + run.training.steps * costs[key].step_seconds
        labels = run.model_dump(include={"model", "problem", "width"})
        rows.append(
            labels | vars(costs[key]) | {"seconds": seconds, "threads": run.training.threads}
        )
    table = pd.DataFrame(rows)

    values = sum(each.values for each in sizes.values())
    others = (len(waiting) - len(runs)) * start / 2 + values * _SECONDS_PER_VALUE
    at_once = len(study.hardware.gpus) or max(1, cores // table.threads.max())
    seconds = max(table.seconds.sum() / at_once, table.seconds.max()) + others / cores
    disk = table.disk.sum() + 4 * values + _FIGURES_BYTES
    return "\n".join(
        [
            *lines,
            _by_width(table),
            f"Time: {_duration(seconds)}, training {at_once} at a time",
            f"Peak memory: {table.memory.max() / 1e9:.2f} GB a job",
            f"Disk: {disk / 1e9:.3f} GB",
        ]
    )


def _by_width(table: pd.DataFrame) -> str:
    groups = table.groupby(["model", "problem", "width"])
    columns = {
        "runs": groups.size(),
        "ms/step": (1e3 * groups.step_seconds.mean()).round(2),
        "time/run": groups.seconds.mean().map(_duration),
        "GB": (groups.memory.max() / 1e9).round(2),
    }
    return pd.DataFrame(columns).to_string()


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _start_seconds() -> float:
    """A training job's fixed cost: its imports, and about half as much to load and save."""
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import widthlab.training.loop"], check=True)
    return 1.5 * (time.monotonic() - began)

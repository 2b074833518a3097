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
    runs = [job for rule, job in waiting if rule == "train"]
    if not runs:
        return "\n".join([*lines, "No training is left, and only training is timed."])

    start = _start_seconds()
    costs: dict[tuple[str, str], Cost] = {}
    rows = []
    for job in runs:
        run, device = Run(**job.settings), job.context["device"]
        key = run.model_dump_json(exclude={"seed": True, "training": {"learning_rate", "steps"}})
        if (key, device) not in costs:
            costs[key, device] = cost(run, sizes[run.problem], device)
        each = costs[key, device]
        seconds = start + run.training.steps * each.step_seconds
        labels = run.model_dump(include={"model", "problem", "width"}) | {"device": device}
        rows.append(labels | vars(each) | {"seconds": seconds, "threads": run.training.threads})
    table = pd.DataFrame(rows)

    values = sum(each.values for each in sizes.values())
    others = (len(waiting) - len(runs)) * start / 2 + values * _SECONDS_PER_VALUE
    seconds, at_once = _training_time(table, cores, len(study.hardware.gpus))
    seconds += others / cores
    disk = table.disk.sum() + 4 * values + _FIGURES_BYTES
    return "\n".join(
        [
            *lines,
            _by_width(table),
            f"Time: {_duration(seconds)}, training {at_once}",
            f"Peak memory: {table.memory.max() / 1e9:.2f} GB a job",
            f"Disk: {disk / 1e9:.3f} GB",
        ]
    )


def _training_time(table: pd.DataFrame, cores: int, gpus: int) -> tuple[float, str]:
    """Every run takes its cores, and some take a GPU as well."""
    slots = max(1, cores // table.threads.max())
    seconds, on_gpus = max(table.seconds.sum() / slots, table.seconds.max()), table.device == "cuda"
    if not on_gpus.any():
        return seconds, f"{slots} at a time"
    gpus = min(gpus, slots)
    seconds = max(seconds, table.seconds[on_gpus].sum() / gpus)
    if on_gpus.all():
        return seconds, f"{gpus} at a time"
    return seconds, f"{slots} at a time, at most {gpus} on a GPU"


def _by_width(table: pd.DataFrame) -> str:
    groups = table.groupby(["model", "problem", "width", "device"])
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

"""`widthlab plan`: what the rest of a study will cost, from a short timing on this machine."""

import subprocess
import sys
import time
from collections import Counter
from datetime import timedelta

import pandas as pd
from snakemake.utils import available_cpu_count

from widthlab.config.run import Run
from widthlab.studies.planning import Planned
from widthlab.training.rehearsal import Cost, rehearse

_SECONDS_PER_VALUE = 3e-8  # to make or read one value of a data set
_FIGURES_BYTES = 4e6


def plan(study: Planned, cores: int | None) -> str:
    planned, cores = study.plan, cores or available_cpu_count()
    waiting = [key for key, output in planned.outputs.items() if not output.exists()]
    rules = Counter(rule for rule, _ in waiting)
    lines = [f"Jobs: {len(waiting)} to run of {len(planned.outputs)}"]
    lines += [f"  {rule}: {count}" for rule, count in rules.items()]
    runs = [Run(**planned.jobs[rule][name].settings) for rule, name in waiting if rule == "train"]
    if not runs:
        return "\n".join([*lines, "No training is left, and only training is timed."])

    start = _start_seconds()
    costs: dict[str, Cost] = {}
    rows = []
    for run in runs:
        key = run.model_dump_json(exclude={"seed": True, "training": {"learning_rate", "steps"}})
        if key not in costs:
            costs[key] = rehearse(run, planned.sizes[run.problem], study.hardware.device)
        seconds = start + run.training.steps * costs[key].step_seconds
        labels = run.model_dump(include={"model", "problem", "width"})
        rows.append(
            labels | vars(costs[key]) | {"seconds": seconds, "threads": run.training.threads}
        )
    table = pd.DataFrame(rows)

    values = sum(sizes.values for sizes in planned.sizes.values())
    others = (len(waiting) - len(runs)) * start / 2 + values * _SECONDS_PER_VALUE
    at_once = len(study.hardware.cards) or max(1, cores // table.threads.max())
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

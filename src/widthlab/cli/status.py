"""`widthlab status`: each run's state, step, loss and time left."""

import math
from collections import Counter
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from widthlab import store
from widthlab.engine.jobs import Plan
from widthlab.errors import WidthlabError
from widthlab.training.progress import last_reported


def status(plan: Plan) -> str:
    done = sum(output.exists() for output in plan.outputs.values())
    jobs = f"{done} of {len(plan.outputs)} jobs are done."
    rows = []
    for name, job in plan.jobs["train"].items():
        log = plan.folder / "logs" / "train" / f"{name}.log"
        state, step, loss, left = _state(
            plan.outputs["train", name], job.context["checkpoint_file"], log
        )
        rows.append(
            {key: job.settings[key] for key in ("model", "problem", "width", "seed")}
            | {"state": state, "step": f"{step}/{job.settings['training']['steps']}"}
            | {"loss": "" if loss is None else f"{loss:.2e}", "left": left, "id": job.fingerprint}
        )
    if not rows:
        return jobs
    states = ", ".join(f"{n} {state}" for state, n in Counter(r["state"] for r in rows).items())
    return f"{pd.DataFrame(rows).to_string(index=False)}\nRuns: {states}. {jobs}"


def _state(result: Path, checkpoint: Path, log: Path) -> tuple[str, int, float | None, str]:
    try:
        if result.exists():
            with store.opened(result, "run") as run:
                loss = run.attrs["train_loss"]
                return "done" if math.isfinite(loss) else "diverged", run.attrs["steps"], loss, ""
        if _is_held(checkpoint.with_suffix(".lock")):
            reported = last_reported(log)
            return ("running", *reported) if reported else ("running", 0, None, "")
        if checkpoint.exists():
            with store.opened(checkpoint, "checkpoint") as saved:
                loss = float(saved.loss[-1]) if saved.sizes["step"] else None
                return "paused", saved.attrs["steps_done"], loss, ""
    except WidthlabError:
        return "damaged", 0, None, ""
    return "stopped" if log.exists() else "waiting", 0, None, ""


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock).acquire(blocking=False):
            return False
    except Timeout:
        return True

"""`widthlab status`: each run's state, step, loss and time left."""

from collections import Counter
from pathlib import Path

import pandas as pd

from widthlab import store
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError
from widthlab.evaluation.status import outcome
from widthlab.training.progress import state_of


def status(plan: Plan) -> str:
    done = [job.done.exists() for jobs in plan.jobs.values() for job in jobs.values()]
    jobs = f"{sum(done)} of {len(done)} jobs are done."
    rows, logs = [], []
    for job in plan.of_rule("train").values():
        state, step, loss, left = _state(job)
        rows.append(
            {key: job.settings[key] for key in ("model", "problem", "width", "seed")}
            | {"state": state, "step": f"{step}/{job.settings['training']['steps']}"}
            | {"loss": loss, "left": left, "id": job.fingerprint}
        )
        logs += [f"Failed: see {job.log}"] * (state == "failed")
    if not rows:
        return jobs
    states = ", ".join(f"{n} {state}" for state, n in Counter(r["state"] for r in rows).items())
    return "\n".join([pd.DataFrame(rows).to_string(index=False), *logs, f"Runs: {states}. {jobs}"])


def _state(job: Job) -> tuple[str, int, str, str]:
    if not job.done.exists():
        found = state_of(Path(job.context["checkpoint_file"]))
        return found.state, found.step, found.loss, found.left
    try:
        with store.opened(job.done, "run") as run:
            state = outcome(run)["status"].replace("ok", "done")
            return state, run.attrs["steps"], f"{run.attrs['train_loss']:.2e}", ""
    except WidthlabError:
        return "damaged", 0, "", ""

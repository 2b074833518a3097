"""The tables and the report of a study some of whose runs failed, which Snakemake will not make."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from widthlab.engine.jobs import Plan, command
from widthlab.training.progress import state_of


def report_failures(plan: Plan, replan: Callable[[list[str]], Plan]) -> str:
    """Finish the study without its failed runs, unless others have yet to run, and say so."""
    missing = {name: job for name, job in plan.of_rule("train").items() if not job.done.exists()}
    states = {name: state_of(Path(job.context["checkpoint_file"])) for name, job in missing.items()}
    failed = [name for name, state in states.items() if state.state == "failed"]
    lines = [f"widthlab: a run failed; its log is {missing[name].log}" for name in failed]
    baselines = [job.done for job in plan.of_rule("baselines").values()]
    # Without baselines the call did not ask for tables, or its data failed.
    if not failed or len(failed) < len(missing) or not all(map(Path.exists, baselines)):
        return "\n".join(lines)
    rest = replan(failed)
    file = rest.save()
    for rule, jobs in rest.jobs.items():
        for name, job in jobs.items():
            if job.done.exists() or rule in ("download", "link_data", "train"):
                continue
            if job.done not in job.outputs:  # with no stamp, the next call makes it again
                shutil.rmtree(job.done.parent, ignore_errors=True)
            if subprocess.run(command(file, rule, name)).returncode:
                return "\n".join(lines)
    for file in baselines:
        file.touch()  # or Snakemake, asked for the summary alone, would take it to be whole
    report = plan.folder / "report.html"
    return "\n".join([*lines, f"The other runs are in {report}. The same command tries again."])

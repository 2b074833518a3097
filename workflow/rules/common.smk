# Give every rule the same way to look its job up and to run it.

import os
import re
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from widthlab.cache import LOCAL
from widthlab.engine import jobs
from widthlab.paths import ROOT, package_alone

RESULTS = PLAN.folder
FINISHED = f"The study's answer, figures and tables are in {RESULTS / 'report.html'}"
CONDA = str(ROOT / "envs" / "widthlab.yaml")

if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    # The libraries are conda's, but widthlab must be the one that planned the study.
    PYTHON = ["env", f"PYTHONPATH={package_alone(LOCAL)}", "python", "-s"]
else:
    PYTHON = [sys.executable]


def job(rule, wildcards):
    name = wildcards.get("name", rule)
    if name not in PLAN.of_rule(rule):
        raise WorkflowError(f"{name} is not part of the study.")
    return PLAN.jobs[rule][name]


def planned(rule, name, timeless=False):
    """A job's input. An expensive output's name says what it was made from, so it is `timeless`."""

    def paths(wildcards):
        found = job(rule, wildcards).inputs.get(name, [])
        listed = map(str, found if isinstance(found, list) else [found])
        return [ancient(path) if timeless else path for path in listed]

    return paths


def stamp(rule):
    """For jobs whose outputs have fixed names."""
    return lambda wildcards: str(job(rule, wildcards).done)


def command(rule):
    """It takes `output` so that Snakemake never reruns a job for its plan file's name."""
    plan = os.environ[PLAN_VARIABLE]
    return lambda wildcards, output: jobs.command(plan, rule, wildcards.get("name", rule), PYTHON)


def resource(rule, name):
    """A job's estimate. Memory and time grow with each attempt, in case one of them ran out."""
    return lambda wildcards, attempt=1: job(rule, wildcards).resources[name] * (
        attempt if name in ("mem_mb", "runtime") else 1
    )


def figure_files():
    """Each figure as a PNG, which `snakemake --report` shows with its caption, and as a PDF."""
    for name, figure in PLAN.jobs["figures"]["figures"].settings["figures"].items():
        yield report(
            f"{RESULTS}/figures/{name}.png",
            caption=f"../report/{figure['drawing']}.rst",
            category="The paper's figures" if re.match(r"fig\d", name) else "Other figures",
            labels={"figure": name},
        )
        yield f"{RESULTS}/figures/{name}.pdf"

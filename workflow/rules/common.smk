# Give every rule the same way to look its job up and to run it.

import re
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from widthlab.paths import ROOT
from widthlab.paths import package_alone

RESULTS = PLAN.folder
COMMAND = "{params.script:q} {params.order:q} --log {log:q} --inputs {input:q} --outputs {output:q}"
FINISHED = f"The study's answer, figures and tables are in {RESULTS / 'report.html'}"
CONDA = str(ROOT / "envs" / "widthlab.yaml")

if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    # The libraries are conda's, but widthlab must be the one that planned the study.
    PYTHON = ["env", f"PYTHONPATH={package_alone(Path('.snakemake', 'widthlab'))}", "python", "-s"]
else:
    PYTHON = [sys.executable]


def job(rule, wildcards):
    name = wildcards.get("name", rule)
    if name not in PLAN.jobs[rule]:
        raise WorkflowError(
            f"{name} is not part of the study, or its code or data changed after the study started."
        )
    return PLAN.jobs[rule][name]


def inputs(rule):
    return lambda wildcards: [str(path) for path in job(rule, wildcards).inputs]


def timeless_inputs(rule):
    """For expensive jobs: the output's name says what it was made from, so file times say nothing."""
    return lambda wildcards: [ancient(path) for path in inputs(rule)(wildcards)]


def stamped_inputs(rule):
    """For jobs whose outputs have fixed names: their inputs, and last their stamp."""
    return lambda wildcards: [
        *inputs(rule)(wildcards),
        str(PLAN.stamp(rule, wildcards.get("name", rule))),
    ]


def order(rule):
    return lambda wildcards: job(rule, wildcards).order


def script(name):
    return lambda wildcards: [*PYTHON, str(ROOT / "workflow" / "scripts" / f"{name}.py")]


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

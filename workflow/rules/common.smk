"""Plan the study, and give every rule the same way to look its job up."""

import json
import os
import sys
from pathlib import Path

from snakemake.utils import update_config

from widthlab import WidthlabError
from widthlab.paths import ROOT
from widthlab.planning.study import plan_study, shipped_config


def planned_study():
    if workflow.is_main_process:
        entries = shipped_config()
        update_config(entries, config)
        limit = workflow.global_resources.get("gpu")
        request = {
            "entries": entries,
            "cluster": workflow.resource_settings.nodes is not None,
            "gpus": limit and limit.value,
        }
        # A cluster job reads this file again. It must see the config as it was at the start.
        os.environ["WIDTHLAB_REQUEST"] = json.dumps(request, default=str)
    try:
        return plan_study(**json.loads(os.environ["WIDTHLAB_REQUEST"]))
    except WidthlabError as error:
        sys.exit(f"widthlab: {error}")


STUDY = planned_study()
PLAN = STUDY.plan
OUT = str(PLAN.folder)
COMMAND = (
    "python {params.script:q} {params.order:q} --log {log:q} --inputs {input:q} --outputs {output:q}"
)
CONDA = str(ROOT / "envs" / "widthlab.yaml")

if workflow.is_main_process:
    logger.info(STUDY.headline)
    if any(Path(".snakemake/locks").glob("*.lock")):
        logger.warning(
            "widthlab: this folder is locked. If no other study is running here, a killed one left "
            "the lock; remove it with:  snakemake --unlock  (or:  widthlab run --unlock)"
        )
# Jobs run the Python that runs Snakemake, whether or not its environment was activated.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
if STUDY.hardware.cards and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", len(STUDY.hardware.cards))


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
    return lambda wildcards: str(ROOT / "workflow" / "scripts" / f"{name}.py")


def resource(rule, name):
    """A job's estimate. Memory grows with each attempt, in case it was the reason for a retry."""
    return lambda wildcards, attempt=1: job(rule, wildcards).resources[name] * (
        attempt if name == "mem_mb" else 1
    )


rule stamp:
    """Mark an output of fixed name as out of date, by replacing its stamp."""
    output:
        OUT + "/.stamps/{name}/{fingerprint,[0-9a-f]+}",
    log:
        OUT + "/logs/stamp/{name}/{fingerprint}.log",
    localrule: True
    conda:
        CONDA
    params:
        folder=lambda wildcards, output: str(Path(output[0]).parent),
    shell:
        "rm -f {params.folder:q}/* && touch {output:q}"

# Plan the study, and see to it that a cluster job, which reads this again, plans the same.

import contextlib
import io
import json
import os
import sys
from pathlib import Path

from snakemake.utils import update_config

from widthlab import WidthlabError
from widthlab.engine.fingerprint import digest
from widthlab.engine.fingerprint import file_digest
from widthlab.studies.planning import plan_study
from widthlab.studies.planning import shipped_config

# A host that uses this module twice gives each use its own __name__.
REQUEST = f"WIDTHLAB_REQUEST_{digest(__name__)}"


def on_cluster():
    """Snakemake names its executor only after reading the workflow, and local calls take --jobs too."""
    if workflow.resource_settings.nodes is None:
        return False
    from snakemake.cli import parse_args

    with contextlib.chdir(workflow.rundir), contextlib.redirect_stderr(io.StringIO()):
        return parse_args(sys.argv[1:])[1].executor not in (None, "local", "dryrun", "touch")


def frozen_copy(configfile):
    copy = Path(".snakemake", "widthlab", file_digest(configfile), configfile.name).absolute()
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(configfile.read_bytes())
    return copy


def planned_study():
    if not workflow.is_main_process:
        return plan_study(**json.loads(os.environ[REQUEST]))
    entries = shipped_config()
    update_config(entries, config)
    entries = json.loads(json.dumps(entries, default=str))  # as a job will get them
    limit = workflow.global_resources.get("gpu")
    where = {"cluster": on_cluster(), "gpus": limit and limit.value}
    planned = plan_study(entries, **where)
    # To settle `study: auto` for itself, a job would read the shipped config again.
    entries["study"] = planned.plan.study
    os.environ[REQUEST] = json.dumps({"entries": entries, **where})
    if where["cluster"]:
        # Each job opens the --configfile again, and would fail on one that is half edited.
        settings = workflow.config_settings
        settings.configfiles = [frozen_copy(file) for file in settings.configfiles]
    return planned


try:
    STUDY = planned_study()
except WidthlabError as error:
    sys.exit(f"widthlab: {error}")
PLAN = STUDY.plan

if workflow.is_main_process:
    logger.info(STUDY.headline)
    if any(Path(".snakemake/locks").glob("*.lock")):
        logger.warning(
            "widthlab: this folder is locked. If no other study is running here, a killed one left "
            "the lock; remove it with:  snakemake --unlock  (or:  widthlab run --unlock)"
        )
if STUDY.hardware.cards and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", len(STUDY.hardware.cards))

# Plan the study, and save the plan. Jobs, and Snakemake itself on a cluster's nodes, read that file.

import contextlib
import io
import os
import sys
from pathlib import Path

from widthlab import WidthlabError
from widthlab.cache import LOCAL
from widthlab.engine.fingerprint import digest
from widthlab.engine.jobs import Plan
from widthlab.studies.planning import plan_study, whole_config

# A host that uses this module twice gives each use its own __name__.
PLAN_VARIABLE = f"WIDTHLAB_PLAN_{digest(__name__)}"


def on_cluster():
    """Snakemake names its executor only after reading the workflow, and local calls take --jobs too."""
    if workflow.resource_settings.nodes is None:
        return False
    from snakemake.cli import parse_args

    with contextlib.chdir(workflow.rundir), contextlib.redirect_stderr(io.StringIO()):
        return parse_args(sys.argv[1:])[1].executor not in (None, "local", "dryrun", "touch")


def frozen_copy(configfile):
    content = configfile.read_bytes()
    copy = (LOCAL / digest(content) / configfile.name).absolute()
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    return copy


def planned_study(failed=()):
    limit = workflow.global_resources.get("gpu")
    return plan_study(whole_config(config, sys.argv), on_cluster(), limit and limit.value, failed)


if workflow.is_main_process:
    try:
        STUDY = planned_study()
        PLAN = STUDY.plan
        os.environ[PLAN_VARIABLE] = str(PLAN.save())
    except WidthlabError as error:
        sys.exit(f"widthlab: {error}")
    logger.info(STUDY.headline)
    if any(Path(".snakemake/locks").glob("*.lock")):
        logger.warning(
            "widthlab: this folder is locked. If no other study is running here, a killed one left "
            "the lock; remove it with:  snakemake --unlock  (or:  widthlab run --unlock)"
        )
    if STUDY.hardware.gpus and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(STUDY.hardware.gpus))
    if on_cluster():
        # Each job opens the --configfile again, and would fail on one that is half edited.
        settings = workflow.config_settings
        settings.configfiles = [frozen_copy(file) for file in settings.configfiles]
else:
    PLAN = Plan.model_validate_json(Path(os.environ[PLAN_VARIABLE]).read_bytes())

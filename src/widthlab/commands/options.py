"""Read `--configfile` and `--config` as Snakemake does, and plan that study."""

from pathlib import Path

from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from widthlab.errors import WidthlabError
from widthlab.planning.study import Planned, plan_study, shipped_config


def planned_study(files: list[Path], entries: list[str]) -> Planned:
    config = shipped_config()
    try:
        for overlay in [*map(load_configfile, files), parse_config(entries)]:
            update_config(config, overlay)
    except (WorkflowError, ValueError) as error:
        raise WidthlabError(str(error)) from error
    return plan_study(config)

"""Read `--configfile` and `--config` as Snakemake does, and plan that study."""

from pathlib import Path
from typing import Any

import yaml
from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from widthlab.errors import WidthlabError
from widthlab.studies.planning import PlannedStudy, plan_study, whole_config


def planned_study(files: list[Path], entries: list[str]) -> PlannedStudy:
    config: dict[str, Any] = {}
    try:
        for overlay in [*map(_loaded, files), parse_config(entries)]:
            update_config(config, overlay)
    except ValueError as error:
        raise WidthlabError(str(error)) from error
    return plan_study(whole_config(config, entries))


def _loaded(file: Path) -> dict[str, Any]:
    try:
        return load_configfile(file)
    except (WorkflowError, OSError, UnicodeError) as error:
        # Snakemake's message leaves out the line, which the error behind it has.
        cause = error.__context__ if isinstance(error.__context__, yaml.YAMLError) else error
        raise WidthlabError(f"Cannot read the config {file}: {cause}") from error

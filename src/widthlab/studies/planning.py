"""Choose the study that a config asks for, check it, and plan its jobs."""

import json
import pkgutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import yaml

from widthlab.config.base import tidy
from widthlab.config.messages import choices, validated
from widthlab.engine.hardware import Hardware, find_hardware
from widthlab.engine.jobs import Plan
from widthlab.errors import WidthlabError
from widthlab.paths import ROOT
from widthlab.studies.config import Config

KINDS = {
    "width": "widthlab.studies.width.plan:plan_width_study",
    "theory": "widthlab.studies.theory.plan:plan_theory_study",
}


@dataclass(frozen=True)
class PlannedStudy:
    plan: Plan
    hardware: Hardware
    headline: str
    """Which study runs, on what, and why."""


def shipped_config() -> dict[str, Any]:
    return yaml.safe_load((ROOT / "config" / "config.yaml").read_bytes())


def whole_config(overlay: dict[str, Any], arguments: Iterable[str] = ()) -> dict[str, Any]:
    """The shipped config under the user's. `arguments` are the words of the command line."""
    config = _laid_over(shipped_config(), json.loads(json.dumps(overlay, default=str)))
    for key, _, typed in (argument.partition("=") for argument in arguments):
        # Snakemake reads `results=2024_01` as the number 202401.
        if tidy(key) in ("results", "study") and not isinstance(config[tidy(key)], str):
            config[tidy(key)] = typed
    return config


def plan_study(
    entries: dict[str, Any],
    cluster: bool = False,
    gpus: int | None = None,
    failed: Collection[str] = (),
) -> PlannedStudy:
    """Plan the study of a whole config, or raise an error that says what is wrong with it.

    The training jobs named in `failed` are left out, and reported as such.
    """
    config = validated(Config, entries, "")
    hardware = find_hardware(config.device, cluster, gpus)
    name, why = _choose(config, hardware, cluster)
    entry = dict(config.studies[name])
    if (kind := tidy(entry.pop("kind", "width"))) not in KINDS:
        raise WidthlabError(f"studies.{name}.kind = {kind!r}: {choices(kind, KINDS)}.")
    plan = Plan(study=name, folder=config.results / name, failed=set(failed))
    pkgutil.resolve_name(KINDS[kind])(plan, entry, hardware)
    headline = f"widthlab: study {name} ({why}) on {hardware.device}; results in {plan.folder}"
    return PlannedStudy(plan, hardware, headline)


def _laid_over(shipped: Any, overlay: Any) -> Any:
    """A shipped key or name is the same one in any letter case, and a blank leaves it as it is."""
    if not isinstance(shipped, dict) or not isinstance(overlay, dict):
        return shipped if overlay is None else overlay
    spelt, result = {tidy(key): key for key in shipped}, dict(shipped)
    for key, value in overlay.items():
        known = spelt.get(tidy(key))
        result[known or key] = _laid_over(result[known], value) if known else value
    return result


def _choose(config: Config, hardware: Hardware, cluster: bool) -> tuple[str, str]:
    if config.study in config.studies:
        return config.study, "as configured"
    if matches := [name for name in config.studies if name.lower() == config.study.lower()]:
        return matches[0], "as configured"
    if config.study.lower() != "auto":
        allowed = choices(config.study, ["auto", *config.studies])
        raise WidthlabError(f"study = {config.study!r} is not among the studies: {allowed}.")
    shipped = shipped_config()["studies"]
    added = [name for name in config.studies if name not in shipped]
    if len(added) > 1:
        raise WidthlabError(f"Your config defines the studies {added}: choose one with `study`.")
    if added:
        return added[0], "auto: it is the one that your config adds"
    if cluster:
        return "paper", "auto: jobs go to a cluster"
    return "paper" if hardware.device == "cuda" else "quick", f"auto: {hardware.reason}"

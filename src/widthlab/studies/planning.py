"""Choose the study that a config asks for, check it, and plan its jobs."""

from dataclasses import dataclass
from typing import Any

import yaml

from widthlab.config.messages import choices, validated
from widthlab.engine.hardware import Hardware, find_hardware
from widthlab.engine.jobs import Plan
from widthlab.errors import WidthlabError
from widthlab.paths import ROOT
from widthlab.studies.config import Config, Study
from widthlab.studies.theory.config import TheoryStudy
from widthlab.studies.theory.plan import plan_theory_study
from widthlab.studies.width.plan import plan_width_study

KINDS: dict[str, tuple[Any, Any]] = {
    "width": (Study, plan_width_study),
    "theory": (TheoryStudy, plan_theory_study),
}
"""For each `kind` of study, its schema and its planner."""


@dataclass(frozen=True)
class Planned:
    plan: Plan
    hardware: Hardware
    headline: str
    """Which study runs, on what, and why."""


def shipped_config() -> dict[str, Any]:
    return yaml.safe_load((ROOT / "config" / "config.yaml").read_bytes())


def plan_study(entries: dict[str, Any], cluster: bool = False, gpus: int | None = None) -> Planned:
    """Plan the study of a whole config, or raise an error that says what is wrong with it."""
    config = validated(Config, entries, "")
    studies = {name: _checked(name, entry) for name, entry in config.studies.items()}
    hardware = find_hardware(config.device, cluster, gpus)
    name, why = _choose(config, hardware, cluster)
    plan = Plan(name, config.results / name)
    KINDS[studies[name].kind][1](plan, studies[name], hardware)
    headline = f"widthlab: study {name} ({why}) on {hardware.device}; results in {plan.folder}"
    return Planned(plan, hardware, headline)


def _checked(name: str, entry: dict[str, Any]) -> Any:
    kind = str(entry.get("kind", "width")).lower()
    if kind not in KINDS:
        raise WidthlabError(f"studies.{name}.kind = {kind!r}: {choices(kind, KINDS)}.")
    return validated(KINDS[kind][0], entry | {"kind": kind}, f"studies.{name}")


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

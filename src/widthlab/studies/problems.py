"""From a study's `problems` to checked settings and data jobs."""

import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from widthlab.config.messages import choices, validated
from widthlab.config.training import Overrides
from widthlab.data.equations import EQUATIONS
from widthlab.data.layout import Sizes
from widthlab.data.problem import Problem
from widthlab.engine.estimates import data_resources
from widthlab.engine.fingerprint import file_digest
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError

_OWN_FILE = "widthlab.data.own_file:OwnFile"
_OWN_GENERATOR = "widthlab.data.own_generator:OwnGenerator"


@dataclass(frozen=True)
class PlannedProblem:
    name: str
    settings: Problem
    training: Overrides
    """The training keys that stand in its entry."""
    sizes: Sizes
    data: Path


def plan_problem(plan: Plan, name: str, entry: dict[str, Any]) -> PlannedProblem:
    """Check one entry of `problems`, and plan the jobs that give its data."""
    where = f"studies.{plan.study}.problems.{name}"
    reference = _class_of(name, entry, where)
    training = {key: entry[key] for key in entry if key in Overrides.model_fields}
    own = {key: entry[key] for key in entry if key not in training}
    settings = validated(pkgutil.resolve_name(reference), own, where, Overrides.model_fields)
    paths = {key: value.expanduser() for key, value in settings if isinstance(value, Path)}
    settings = settings.model_copy(update=paths)
    try:
        sizes = settings.sizes()
        sizes.require_within_limit("Use fewer samples or a coarser grid.")
        files = {str(path): file_digest(path) for path in paths.values()}
    except WidthlabError as error:
        raise WidthlabError(f"{where}: {error}") from None

    values = settings.model_dump(mode="json")
    code = ["widthlab.data.build", reference]
    identity = values | {key: files[str(path)] for key, path in paths.items()}
    if reference == _OWN_GENERATOR:
        code.append(values["generator"])
        identity["generator"] = values["generator"].rpartition(":")[2]
    job = Job(
        tuple(code),
        {"problem": reference, "settings": values},
        files=files,
        identity=identity,
        resources=data_resources(sizes),
    )
    if getattr(settings, "mirrors", None):
        job = replace(job, inputs=(plan.add("download", "data/versions", name, job, ".fetched"),))
    plan.sizes[name] = sizes
    data = plan.add("data", "data/versions", name, job)
    plan.publish("link_data", name, Job((), {}, (data,)), f"data/{name}.nc")
    return PlannedProblem(name, settings, validated(Overrides, training, where), sizes, data)


def _class_of(name: str, entry: dict[str, Any], where: str) -> str:
    if "generator" in entry:
        return _OWN_GENERATOR
    if equation := EQUATIONS.get(name.lower().replace("-", "_")):
        takes_file = "file" in pkgutil.resolve_name(equation).model_fields and "input" not in entry
        if takes_file or "file" not in entry:
            return equation
    if "file" in entry:
        return _OWN_FILE
    raise WidthlabError(
        f"{where} is no built-in problem, and has neither `file` nor `generator`: "
        f"{choices(name, EQUATIONS)}."
    )

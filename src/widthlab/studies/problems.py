"""From a study's `problems` to checked settings and data jobs."""

import pkgutil
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from widthlab.config.base import tidy
from widthlab.config.messages import choices, validated
from widthlab.data.equations import EQUATIONS
from widthlab.data.layout import Sizes
from widthlab.data.problem import Problem
from widthlab.data.survey import survey
from widthlab.engine.estimates import data_resources
from widthlab.engine.jobs import Job, Plan
from widthlab.errors import WidthlabError
from widthlab.models import MODELS
from widthlab.studies.keys import TrainingKeys, training_keys

_OWN_FILE = "widthlab.data.own_file:OwnFile"
_OWN_GENERATOR = "widthlab.data.own_generator:OwnGenerator"


@dataclass(frozen=True)
class PlannedProblem:
    name: str
    settings: Problem
    defaults: TrainingKeys
    keys: TrainingKeys
    """The training keys that stand in its entry."""
    sizes: Sizes
    data: Path


def plan_problem(
    plan: Plan, name: str, entry: dict[str, Any], models: Collection[str] = MODELS
) -> PlannedProblem:
    """Check one entry of `problems`, and plan the jobs that give its data."""
    where, beside = f"studies.{plan.study}.problems.{name}", training_keys(models)
    reference = _class_of(name, entry, where)
    schema = pkgutil.resolve_name(reference)
    training = {
        key: entry[key] for key in entry if key in beside and key not in schema.model_fields
    }
    keys = TrainingKeys.read(training, where, models)
    settings = validated(schema, {k: entry[k] for k in entry if k not in training}, where, beside)
    paths = {key: value.expanduser() for key, value in settings if isinstance(value, Path)}
    settings = settings.model_copy(update=paths)
    values = settings.model_dump(mode="json", exclude_unset=True)
    job, memory = Job(settings={"problem": reference, "settings": values}), 0.0
    try:
        if paths:  # what was read counts by its values, and what is computed by its recipe
            found = survey(reference, values, list(paths.values()))
            sizes, memory = found.sizes, found.memory_mb
            job.identity = job.settings["digest"] = found.digest
        else:
            sizes, job.identity = settings.sizes(), settings.model_dump(mode="json")
            job.code = "widthlab.data.build", reference
        sizes.require_within_limit("Use fewer samples or a coarser grid.")
    except WidthlabError as error:
        raise WidthlabError(f"{where}: {error}") from None
    if generator := values.get("generator"):
        job.code += (generator,)
        job.identity["generator"] = generator.rpartition(":")[2]
    job.resources, job.context = data_resources(sizes.values, memory), {"sizes": asdict(sizes)}
    if getattr(settings, "mirrors", None):
        fetched = plan.add("download", "data/versions", name, job.model_copy(), ".fetched")
        job.inputs = {"download": fetched}
    data = plan.add("data", "data/versions", name, job)
    plan.publish("link_data", name, Job(inputs={"data": data}), f"data/{name}.nc")
    defaults = TrainingKeys.read(settings.training, where, MODELS)
    return PlannedProblem(name, settings, defaults, keys, sizes, data)


def _class_of(name: str, entry: dict[str, Any], where: str) -> str:
    if "generator" in entry:
        return _OWN_GENERATOR
    if equation := EQUATIONS.get(tidy(name)):
        takes_file = "file" in pkgutil.resolve_name(equation).model_fields and "input" not in entry
        if takes_file or "file" not in entry:
            return equation
    if "file" in entry:
        return _OWN_FILE
    raise WidthlabError(
        f"{where} is no built-in problem, and has neither `file` nor `generator`: "
        f"{choices(name, EQUATIONS)}."
    )

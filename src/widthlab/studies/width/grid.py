"""Resolve the training keys of one cell of a study's grid, and refuse those that cannot act."""

from typing import Any

from widthlab.config.messages import choices
from widthlab.config.training import DEPTHS, Overrides, Training
from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.models import MODELS
from widthlab.studies.config import Study
from widthlab.studies.problems import PlannedProblem

_ARCHITECTURE = {
    "parametrisation": ("don", "fno"),
    "activation": ("don", "fno"),
    "depth": ("don", "fno"),
    "basis": ("don",),
    "frequencies": ("don",),
    "modes": ("fno",),
    "padding": ("fno",),
}
"""The keys that only some models have."""


def resolve(study: Study, variant: str, model: str, problem: PlannedProblem) -> Training:
    """The problem's defaults, overridden in turn by the study, the problem and the variant."""
    own = study.own_models.get(model)
    given = (
        study.for_model(model)
        | (own.given if own else {})
        | problem.training.for_model(model)
        | study.variants[variant].for_model(model)
    )
    keys = Overrides(**problem.settings.training).for_model(model) | given
    # A key that does not act here must not make this run stale.
    keys = {key: value for key, value in keys.items() if _acts(key, model)}
    if keys.get("schedule", "constant") == "constant":
        keys.pop("final_rate", None)
    # Written out, the default counts for the fingerprint, and equals the same number typed.
    training = Training(**keys | {"depth": keys.get("depth") or DEPTHS.get(model)})

    sizes = problem.sizes
    _refuse_impossible(training, model, sizes)
    points = sizes.points * sizes.output_channels
    if training.points != "all" and training.points > points:
        if "points" in given:
            raise WidthlabError(f"points = {training.points}, but a function has only {points}.")
        training = training.model_copy(update={"points": points})
    rows, unit = batch_rows(training, model, sizes)
    if "batch_size" in given and training.batch_size != "all" and training.batch_size > rows:
        raise WidthlabError(
            f"batch_size = {training.batch_size}, but there are only {rows} training {unit}. "
            "Allowed: up to that many, or all."
        )
    batch_size = rows if training.batch_size == "all" else min(training.batch_size, rows)
    steps = tuple(sorted(set(training.curvature_steps)))
    return training.model_copy(update={"batch_size": batch_size, "curvature_steps": steps})


def batch_rows(training: Training, model: str, sizes: Sizes) -> tuple[int, str]:
    """How many rows batches are drawn from, at most, and what a row is."""
    if model == "don" and (training.points != "all" or sizes.scattered):
        each = sizes.points * sizes.output_channels if training.points == "all" else training.points
        return sizes.samples * each, "(function, point) pairs"
    return sizes.samples, "functions"


def refuse_idle_keys(study: Study, problems: list[PlannedProblem], where: str) -> None:
    """Refuse unknown models, and keys that no run of the study would use."""
    if taken := set(study.own_models) & set(MODELS):
        raise WidthlabError(f"{where}.own_models: {taken.pop()} is the name of a built-in model.")
    for model in study.models:
        if model not in (known := [*MODELS, *study.own_models]):
            raise WidthlabError(f"{where}.models: {model!r} is unknown: {choices(model, known)}.")

    layers: dict[str, Overrides] = {where: study}
    layers |= {f"{where}.problems.{problem.name}": problem.training for problem in problems}
    layers |= {f"{where}.variants.{name}": keys for name, keys in study.variants.items()}
    sections: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
        f"{where}.own_models.{name}": (own.given, (name,)) for name, own in study.own_models.items()
    }
    for place, layer in layers.items():
        sections[place] = layer.given, study.models
        for name, section in layer.sections.items():
            sections[f"{place}.{name}"] = section.given, (name,)
    decays = any(keys.get("schedule", "constant") != "constant" for keys, _ in sections.values())
    for place, (keys, models) in sections.items():
        for key in keys:
            if not any(_acts(key, model) for model in models):
                users = " and ".join(_ARCHITECTURE[key])
                raise WidthlabError(f"{place}.{key} would do nothing: it is for {users} only.")
        if "final_rate" in keys and not decays:
            raise WidthlabError(f"{place}.final_rate would do nothing at a constant `schedule`.")


def _acts(key: str, model: str) -> bool:
    return key not in _ARCHITECTURE or model in _ARCHITECTURE[key]


def _refuse_impossible(training: Training, model: str, sizes: Sizes) -> None:
    if sizes.scattered and model != "don":
        raise WidthlabError(
            "Only the DON can learn outputs at scattered points: set models: [don]."
        )
    if model == "fno" and len(sizes.input_grid) != len(sizes.output_grid):
        raise WidthlabError(
            f"The FNO needs inputs and outputs of one dimension, but their grids are "
            f"{sizes.input_grid} and {sizes.output_grid}. Set models: [don]."
        )
    if training.parametrisation == "mup" and training.optimiser != "adam":
        raise WidthlabError("parametrisation = mup is defined for optimiser = adam only.")
    if (last := max(training.curvature_steps, default=0)) > training.steps:
        raise WidthlabError(f"curvature_steps asks for step {last}, but steps = {training.steps}.")

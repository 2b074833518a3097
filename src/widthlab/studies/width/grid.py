"""Resolve the settings of one cell of a study's grid, and refuse those that cannot act."""

from typing import Any

from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.models import model_class
from widthlab.models.model import Model
from widthlab.studies.keys import TrainingKeys, takers
from widthlab.studies.problems import PlannedProblem
from widthlab.studies.width.config import Study
from widthlab.training.settings import Run, Training, draws_pairs


def resolve(study: Study, variant: str, model: str, problem: PlannedProblem) -> Run:
    """The cell's narrowest run at its first seed.

    The problem's defaults are overridden in turn by the study, the problem and the variant.
    """
    own, own_keys = study.own_models.get(model, (None, None))
    given: dict[str, Any] = {}
    for layer in filter(None, [study.keys, own_keys, problem.keys, study.variants[variant]]):
        given |= layer.for_model(model)
    keys = problem.defaults.for_model(model) | given
    settings = own or model_class(model)(**{key: keys[key] for key in keys if takers(key)})
    training = Training(**{key: keys[key] for key in keys if not takers(key)})

    settings.check(problem.sizes, training.optimiser)
    if (last := max(training.curvature_steps, default=0)) > training.steps:
        raise WidthlabError(f"curvature_steps asks for step {last}, but steps = {training.steps}.")
    if training.learning_rate * training.weight_decay >= 1:
        raise WidthlabError("learning_rate × weight_decay must be below 1, or a step undoes all.")
    points = problem.sizes.points * problem.sizes.output_channels
    if training.points != "all" and training.points > points:
        if "points" in given:
            raise WidthlabError(f"points = {training.points}, but a function has only {points}.")
        training = training.model_copy(update={"points": points})
    rows, unit = batch_rows(settings, training, problem.sizes)
    if "batch_size" in given and training.batch_size != "all" and training.batch_size > rows:
        raise WidthlabError(
            f"batch_size = {training.batch_size}, but there are only {rows} training {unit}. "
            "Allowed: up to that many, or all."
        )
    settled = {
        "batch_size": rows if training.batch_size == "all" else min(training.batch_size, rows),
        "curvature_steps": tuple(sorted(set(training.curvature_steps))),
    }
    return Run(
        model=model,
        problem=problem.name,
        width=study.widths[model][0],
        seed=study.seeds[0],
        architecture=settings.model_dump(),
        training=training.model_copy(update=settled),
    )


def batch_rows(model: Model, training: Training, sizes: Sizes) -> tuple[int, str]:
    """How many rows batches are drawn from, at most, and what a row is."""
    sampled = training.points != "all" or (sizes.scattered and not sizes.shared)
    if sampled and draws_pairs(model, training):
        each = sizes.points * sizes.output_channels if training.points == "all" else training.points
        return sizes.samples * each, "(function, point) pairs"
    return sizes.samples, "functions"


def refuse_idle_keys(study: Study, problems: list[PlannedProblem], runs: list[Run]) -> None:
    """Refuse keys that none of the study's `runs` would use."""
    layers: list[TrainingKeys] = [study.keys, *(p.keys for p in problems), *study.variants.values()]
    for layer in layers:
        layer.refuse_idle(study.models)
    for model, (_, keys) in study.own_models.items():
        keys.refuse_idle([model])
        layers += [keys] * (model in study.models)
    if all(run.training.schedule == "constant" for run in runs):
        for layer in layers:
            for keys in filter(None, [layer, *map(layer.sections.get, study.models)]):
                if "final_rate" in keys.plain:
                    raise WidthlabError(
                        f"{keys.place}.final_rate would do nothing at a constant `schedule`."
                    )

"""A width study's entry in a config: variants × models × problems × widths × seeds."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from widthlab.config.base import AnyCase, Listed, Name, Settings, SortedOnce, tidy, tidy_keys
from widthlab.config.messages import choices, validated
from widthlab.errors import WidthlabError
from widthlab.models import MODELS
from widthlab.models.own import OwnModel
from widthlab.paper.settings import MODELS as PAPER_MODELS
from widthlab.studies.config import Entry, Problems, Seeds, Widths
from widthlab.studies.keys import TrainingKeys, training_keys

ModelName = Annotated[Name, AnyCase]


def _factory_alone(entry: Any) -> Any:
    return {"factory": entry} if isinstance(entry, str) else entry


class StudyAxes(Settings):
    """A study's keys, but for the training keys."""

    models: Annotated[tuple[ModelName, ...], Listed, SortedOnce] = PAPER_MODELS
    widths: Widths = (10, 50, 100, 200, 500)
    seeds: Seeds = (0, 1, 2)
    problems: Problems
    variants: Annotated[dict[Name, Entry], Field(min_length=1)] = {"default": {}}
    own_models: dict[ModelName, Annotated[Entry, BeforeValidator(_factory_alone)]] = {}


class _OwnWidths(Settings):
    widths: Widths


@dataclass(frozen=True)
class Study:
    models: tuple[str, ...]
    widths: dict[str, tuple[int, ...]]
    seeds: tuple[int, ...]
    problems: dict[str, dict[str, Any]]
    keys: TrainingKeys
    variants: dict[str, TrainingKeys]
    own_models: dict[str, tuple[OwnModel, TrainingKeys]]

    @classmethod
    def read(cls, entry: dict[str, Any], where: str) -> Self:
        axes = validated(StudyAxes, _take(entry := dict(entry), StudyAxes), where)
        if taken := {*map(tidy, axes.own_models)} & {*training_keys(), *StudyAxes.model_fields}:
            raise WidthlabError(f"{where}.own_models: the name {taken.pop()} is taken.")
        known = [*MODELS, *axes.own_models]
        for model in axes.models:
            if model not in known:
                raise WidthlabError(
                    f"{where}.models: {model!r} is unknown: {choices(model, known)}."
                )
        widths, own_models = dict.fromkeys(known, axes.widths), {}

        def without_widths(section: Any, model: str, place: str) -> Any:
            if isinstance(section := tidy_keys(section), dict) and "widths" in section:
                widths[model] = validated(_OwnWidths, _take(section, _OwnWidths), place).widths
            return section

        for model, own in axes.own_models.items():
            own = without_widths(own, model, place := f"{where}.own_models.{model}")
            settings = validated(OwnModel, _take(own, OwnModel), place)
            own_models[model] = settings, TrainingKeys.read(own, place, (), OwnModel.model_fields)
        for model in known:
            if (key := tidy(model)) in entry:
                entry[key] = without_widths(entry[key], model, f"{where}.{key}")
        keys = TrainingKeys.read(entry, where, known, StudyAxes.model_fields)
        variants = {
            name: TrainingKeys.read(variant, f"{where}.variants.{name}", known)
            for name, variant in axes.variants.items()
        }
        return cls(axes.models, widths, axes.seeds, axes.problems, keys, variants, own_models)


def _take(entry: dict[str, Any], schema: type[Settings]) -> dict[str, Any]:
    """Move the keys of `schema` out of `entry`."""
    return {key: entry.pop(key) for key in schema.model_fields if key in entry}

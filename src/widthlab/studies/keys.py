"""Training keys as they stand at one place in a config: for all models, and for one alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from widthlab.config.base import tidy, tidy_keys
from widthlab.config.messages import validated
from widthlab.errors import WidthlabError
from widthlab.models import MODELS, model_class
from widthlab.training.settings import Training


def takers(key: str) -> list[str]:
    """The built-in models that have `key` as one of their own."""
    return [name for name in MODELS if key in model_class(name).config_keys()]


def training_keys(models: Iterable[str] = MODELS) -> list[str]:
    """All that may stand beside a study's or a problem's own keys."""
    own = (key for name in MODELS for key in model_class(name).config_keys())
    return [*Training.model_fields, *own, *map(tidy, models)]


@dataclass(frozen=True)
class TrainingKeys:
    place: str
    plain: dict[str, Any]
    sections: Mapping[str, "TrainingKeys"] = field(default_factory=dict)
    order: tuple[str, ...] = ()

    @classmethod
    def read(
        cls, entry: Any, place: str, models: Iterable[str], beside: Iterable[str] = ()
    ) -> Self:
        """Check an entry that may have a section for each of `models`."""
        entry, named = tidy_keys(entry), {tidy(model): model for model in models}
        if not isinstance(entry, dict):
            raise WidthlabError(f"{place} = {entry!r}: should be a mapping of keys to values.")
        sections = {
            model: cls.read(entry[key], f"{place}.{key}", ())
            for key, model in named.items()
            if key in entry
        }
        plain = {key: value for key, value in entry.items() if key not in named}
        common = {key: value for key, value in plain.items() if not takers(key)}
        validated(Training, common, place, [*training_keys(named), *beside])
        return cls(place, plain, sections, tuple(entry))

    def for_model(self, model: str) -> dict[str, Any]:
        """The keys that `model` has, checked. Its own section wins."""
        given: dict[str, Any] = {}
        settings = model_class(model)
        for keys in filter(None, [self, self.sections.get(model)]):
            own = {key: value for key, value in keys.plain.items() if model in takers(key)}
            if own:
                validated(settings, own, keys.place)
            given |= {key: value for key, value in keys.plain.items() if not takers(key)} | own
        return given

    def refuse_idle(self, models: Iterable[str]) -> None:
        """Refuse a key that none of `models` would use."""
        for key in self.plain:
            users = [model for model in models if model in (takers(key) or models)]
            if not users:
                only = " and ".join(takers(key))
                raise WidthlabError(f"{self.place}.{key} would do nothing: it is for {only} only.")
            # A key that stands first is a default. One added later, as by an overlay, is a wish.
            earlier = self.order[: self.order.index(key)]
            if all(tidy(model) in earlier and key in self.sections[model].plain for model in users):
                raise WidthlabError(
                    f"{self.place}.{key} would do nothing, since each model has its own: set "
                    f"{' and '.join(f'{model}.{key}' for model in users)} instead."
                )
        for model, section in self.sections.items():
            section.refuse_idle([model])

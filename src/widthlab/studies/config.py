"""The config file's top level and its studies."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from widthlab.config.base import AnyCase, Listed, Name, Settings, SortedOnce, tidy_keys
from widthlab.config.training import Overrides, OwnModelEntry, Seed, Width

Entry = Annotated[dict[str, Any], BeforeValidator(tidy_keys)]
"""A mapping whose schema depends on its name or contents, and is checked later."""


def _names_alone(problems: Any) -> Any:
    return dict.fromkeys(map(str, problems)) if isinstance(problems, list) else problems


Problems = Annotated[dict[Name, Entry], BeforeValidator(_names_alone), Field(min_length=1)]


class Study(Overrides):
    """A grid of training runs: variants × models × problems × widths × seeds."""

    kind: Literal["width"] = "width"
    models: Annotated[tuple[Annotated[Name, AnyCase], ...], Listed, SortedOnce] = ("don", "fno")
    widths: Annotated[tuple[Width, ...], Listed, SortedOnce] = (10, 50, 100, 200, 500)
    seeds: Annotated[tuple[Seed, ...], Listed, SortedOnce] = (0, 1, 2)
    problems: Problems
    variants: Annotated[dict[Name, Overrides], Field(min_length=1)] = {"default": Overrides()}
    own_models: dict[Annotated[Name, AnyCase], OwnModelEntry] = {}


def _no_braces(results: Path) -> Path:
    if set("{}") & set(str(results)):
        raise ValueError("Snakemake reads braces in a path as wildcards; choose another folder")
    return results.expanduser()


class Config(Settings):
    """Which study runs, where, and on what."""

    study: Name = "auto"
    results: Annotated[Path, AfterValidator(_no_braces)] = Path("results")
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    studies: dict[Name, Entry]

"""The config file's top level, and what its kinds of study share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from widthlab.config.base import AnyCase, Listed, Name, Settings, SortedOnce, tidy_keys
from widthlab.models.model import Seed, Width

Entry = Annotated[dict[str, Any], BeforeValidator(tidy_keys)]
"""A mapping whose schema depends on its name or contents, and is checked later."""


def _names_alone(problems: Any) -> Any:
    return dict.fromkeys(map(str, problems)) if isinstance(problems, list) else problems


Problems = Annotated[dict[Name, Entry], BeforeValidator(_names_alone), Field(min_length=1)]
Widths = Annotated[tuple[Width, ...], Listed, SortedOnce]
Seeds = Annotated[tuple[Seed, ...], Listed, SortedOnce]


def _text(value: Any) -> Any:
    if not isinstance(value, str | Path):  # 2024_01 has become 202401 by now
        raise ValueError("YAML did not read this name as text; put it in quotes")
    return value


def _no_braces(results: Path) -> Path:
    if set("{}") & set(str(results)):
        raise ValueError("Snakemake reads braces in a path as wildcards; choose another folder")
    return results.expanduser()


class Config(Settings):
    """Which study runs, where, and on what."""

    study: Annotated[Name, BeforeValidator(_text)] = "auto"
    results: Annotated[Path, BeforeValidator(_text), AfterValidator(_no_braces)] = Path("results")
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    studies: dict[Name, Entry]

"""What all groups of settings share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _whole_number(value: Any) -> Any:
    # YAML hands over 8e4 as text.
    return float(value) if isinstance(value, str) and "e" in value.lower()[1:-1] else value


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


def _sorted_once(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError("list at least one entry, and none twice")
    return tuple(sorted(values))


def tidy_keys(entry: Any) -> Any:
    """Read `Batch-Size` as `batch_size`, and an entry left blank as an empty one."""
    if not isinstance(entry, dict):
        return {} if entry is None else entry
    tidied: dict[str, Any] = {}
    # Snakemake takes `FNO` in an overlay for a new key, and leaves it beside `fno`.
    for key, value in entry.items():
        tidied = merged(tidied, {tidy(key): value})
    return tidied


def tidy(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_")


def merged(base: Any, overlay: Any) -> Any:
    """`overlay` laid over `base`, mapping by mapping. A blank entry changes no mapping."""
    if not isinstance(base, dict) or not isinstance(overlay, dict | None):
        return overlay
    return base | {key: merged(base.get(key), value) for key, value in (overlay or {}).items()}


AnyCase = BeforeValidator(_lower)
Listed = BeforeValidator(_listed)
SortedOnce = AfterValidator(_sorted_once)
Whole = Annotated[int, BeforeValidator(_whole_number), BeforeValidator(_not_a_flag)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1)]
Natural = Annotated[Whole, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
# Names become parts of paths and Snakemake wildcards.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=64)]
CodeReference = Annotated[str, Field(pattern=r"^.+:\w+$")]
"""`file.py:function` or `package.module:function`."""


class Settings(BaseModel):
    """Frozen, with unknown keys refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    _tidy_keys = model_validator(mode="before")(tidy_keys)

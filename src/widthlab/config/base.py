"""What all groups of settings share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    # YAML hands over 8e4 as text.
    return float(value) if isinstance(value, str) and "e" in value.lower()[1:-1] else value


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def _sorted_once(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError("list at least one entry, and none twice")
    return tuple(sorted(values))


AnyCase = BeforeValidator(_lower)
Listed = BeforeValidator(_listed)
SortedOnce = AfterValidator(_sorted_once)
Whole = Annotated[int, BeforeValidator(_whole_number)]
Count = Annotated[Whole, Field(ge=1)]
Natural = Annotated[Whole, Field(ge=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# Names become parts of paths and Snakemake wildcards.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=64)]


class Settings(BaseModel):
    """Frozen, with unknown keys refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

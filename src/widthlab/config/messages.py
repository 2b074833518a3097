"""Validation errors as sentences that name the key, the value given and what is allowed."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ValidationError

from widthlab.errors import WidthlabError

Schema = TypeVar("Schema", bound=BaseModel)


def validated(schema: type[Schema], entry: Any, where: str, beside: Iterable[str] = ()) -> Schema:
    """Check the entry at the dotted path `where`, which may also hold the keys `beside`."""
    try:
        return schema.model_validate(entry)
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors():
            path, keys = _locate(schema, fault["loc"])
            key = ".".join(filter(None, [where, *path]))
            if fault["type"] == "extra_forbidden":
                allowed = [*keys, *beside] if len(path) == 1 else keys
                faults[f"{key} is not a known key"] = [choices(path[-1], allowed)]
            elif fault["type"] == "missing":
                faults[f"{key} is missing"] = ["it has no default"]
            else:
                reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
                given = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r}"
                faults.setdefault(key + given, []).append(_PLAIN.get(fault["type"], reason))
        lines = (f"{fault}: {', or '.join(reasons)}." for fault, reasons in faults.items())
        raise WidthlabError("\n".join(lines)) from None


def one_of(table: Iterable[str]) -> AfterValidator:
    """Accept the names that `table` holds at the time."""

    def known(name: str) -> str:
        if name not in table:
            raise ValueError(choices(name, table))
        return name

    return AfterValidator(known)


def choices(given: str, allowed: Iterable[str]) -> str:
    """Suggest the nearest allowed name, and list them all."""
    names = sorted(set(allowed))
    near = get_close_matches(given.lower(), names, n=1)
    return (f"did you mean {near[0]}? " if near else "") + "Allowed: " + ", ".join(names)


_PLAIN = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
}


def _locate(schema: Any, location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """Return the keys that lead to a fault, and those allowed at its level."""
    path: list[str] = []
    keys: list[str] = []
    for part in location:
        if fields := getattr(schema, "model_fields", None):
            keys = list(fields)
            schema = fields[part].annotation if part in fields else None
        elif getattr(schema, "__origin__", None) is dict:
            schema = get_args(schema)[1]
            schema = schema.__origin__ if hasattr(schema, "__metadata__") else schema
        else:
            break  # what follows is a list index or pydantic's name for a branch of a union
        path.append(str(part))
    return path, keys

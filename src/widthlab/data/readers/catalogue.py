"""The arrays of one file, found by the names that a user writes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.formats import READERS
from widthlab.data.readers.stored import Slices, Stored, gathered, stacked
from widthlab.errors import WidthlabError

MOST_LISTED = 30
FEWEST_ENTRIES = 5
"""So many arrays with like names are listed as one, with an entry for each function."""
DEFAULT_NAMES = {"input", "output"}
"""In a file of one array these stand for it, whatever its name."""


class Catalogue(dict[str, Stored]):
    """Arrays by name. Whatever goes wrong in finding or reading one is a `WidthlabError`."""

    def __init__(self, content: Any, source: str) -> None:
        self.source = source
        super().__init__(
            (name, replace(array, name=name, read=partial(self._read, name, array)))
            for name, array in gathered(content).items()
        )
        self.update({name: self._with_coordinates(array) for name, array in self.items()})

    def __missing__(self, name: str) -> Stored:
        """`*/u` stacks the arrays that have a number, or else any group, in place of the star."""
        entries = self._entries(name)
        if not entries:
            raise WidthlabError(
                f"{self.source} has no numeric array named {name!r}. It holds {self.listing()}. "
                "Text, sparse matrices, MATLAB objects and links to other files are not read."
            )
        if len(shapes := {array.shape: array for array in entries.values()}) > 1:
            first, second, *_ = shapes.values()
            raise WidthlabError(
                f"{first} and {second} in {self.source} differ in shape. widthlab does not yet "
                "read functions that each have their own mesh or number of times."
            )
        return stacked(entries, "sample", name)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array, with one name such as `*/u` for many entries.

        Entries that differ in shape have that of the first.
        """
        patterns = {name: _patterns(name) for name in self}
        counts = Counter(pattern for options in patterns.values() for pattern in options)
        shapes: dict[str, tuple[int, ...]] = {}
        for name, array in self.items():
            pattern = max(patterns[name], key=counts.__getitem__, default=name)
            if counts[pattern] < FEWEST_ENTRIES:
                shapes[name] = array.shape
            else:
                shapes.setdefault(pattern, (counts[pattern], *array.shape))
        return shapes

    def listing(self) -> str:
        listed = [f"{name} {shape}" for name, shape in self.shapes.items()]
        if len(listed) > MOST_LISTED:
            listed[MOST_LISTED:] = [f"{len(listed) - MOST_LISTED} more"]
        return ", ".join(listed) or "no numeric arrays"

    def holds(self, reference: str) -> bool:
        name = self._resolved(reference)[0]
        return name in self or bool(self._entries(name))

    def find(self, reference: str) -> Stored:
        """The array `name`, or its part `name[:, 0]`."""
        name, index = self._resolved(reference)
        array = self[name]
        if index is None:
            return array
        try:
            return replace(array.select(tuple(map(_index, index.split(",")))), name=reference)
        except (IndexError, ValueError, TypeError) as error:
            raise WidthlabError(
                f"{reference} is no part of {array} in {self.source}: "
                "use indices within its shape, forward slices and ..."
            ) from error

    def channels(self, references: Sequence[str]) -> Stored:
        """One array, or several as its channels."""
        arrays = [self.find(reference) for reference in references]
        arrays = [array.ordered_like(arrays[0]) for array in arrays]
        if len({array.shape for array in arrays}) > 1:
            raise WidthlabError(f"Channels need one shape, unlike {', '.join(map(str, arrays))}.")
        if len(arrays) == 1:
            return arrays[0]
        named = {array.name: array for array in arrays}
        if len(named) < len(arrays):
            raise WidthlabError(f"A channel is listed twice in {', '.join(references)}.")
        return stacked(named, "channel", " + ".join(named))

    def _entries(self, pattern: str) -> dict[str, Stored]:
        """The arrays that `pattern` stands for, by what replaces its star, in natural order."""
        before, star, after = map(re.escape, pattern.partition("*"))
        for wildcard in (r"\d+", r"[^/]+") if star else ():
            matches = filter(None, map(re.compile(f"{before}({wildcard}){after}").fullmatch, self))
            if entries := {_padded(match[1]): self[match[0]] for match in matches}:
                return {key.lstrip("0") or "0": entries[key] for key in sorted(entries)}
        return {}

    def _with_coordinates(self, array: Stored) -> Stored:
        group = array.name[: array.name.rfind("/") + 1]
        coordinates = {
            dim: vector
            for dim, size in zip(array.dims, array.shape, strict=False)
            if (vector := self.get(group + dim) or self.get(dim)) and vector.shape == (size,)
        }
        return replace(array, coordinates=coordinates | dict(array.coordinates))

    def _resolved(self, reference: str) -> tuple[str, str | None]:
        part = None if reference in self else re.fullmatch(r"(.+)\[(.*)\]", reference)
        name, index = part.groups() if part else (reference, None)
        name = name.lstrip("/")
        if name not in self:
            alike = [known for known in self if known.casefold() == name.casefold()]
            if len(alike) == 1:
                name = alike[0]
            elif name in DEFAULT_NAMES and DEFAULT_NAMES.isdisjoint(self):
                name = next(iter(self.shapes)) if len(self.shapes) == 1 else name
        return name, index

    def _read(self, name: str, array: Stored, index: Slices) -> Shaped[np.ndarray, "..."]:
        with _reading(f"{name} in {self.source}"):
            return np.asarray(array.read(index))


@contextmanager
def open_arrays(path: Path) -> Iterator[Catalogue]:
    """Yield the numeric arrays of a file, by name. Slicing one reads it."""
    if not path.exists():
        raise WidthlabError(f"There is no file {path}.")
    if path.suffix.lower() not in READERS:
        raise WidthlabError(f"Cannot read {path}: data files end in {', '.join(READERS)}.")
    with ExitStack() as stack:
        with _reading(f"{path} as a {path.suffix.lower()} file"):
            catalogue = Catalogue(READERS[path.suffix.lower()](path, stack), path.name)
        yield catalogue


def in_memory(arrays: Mapping[str, Any], source: str) -> Catalogue:
    return Catalogue({name: np.asarray(array) for name, array in arrays.items()}, source)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    # Each library reports a damaged file with errors of its own, and of almost any type.
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise WidthlabError(f"Could not read {what}: {cause}.") from error


def _patterns(name: str) -> list[str]:
    """`name` with a star for one of its numbers, or for one of its groups."""
    places = [*re.finditer(r"\d+", name), *re.finditer(r"[^/]+(?=/)", name)]
    return list({f"{name[: at.start()]}*{name[at.end() :]}": None for at in places})


def _padded(text: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text)


def _index(text: str) -> Any:
    if text.strip() == "...":
        return ...
    if ":" not in text:
        return int(text)
    part = slice(*(int(bound) if bound.strip() else None for bound in text.split(":")))
    if part.step is not None and part.step < 1:
        raise ValueError("not a forward slice")
    return part

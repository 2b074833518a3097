"""The arrays of one file, found by the names that a user writes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.formats import READERS
from widthlab.data.readers.stored import Slices, Stored, gathered, is_numeric, stacked
from widthlab.errors import WidthlabError

MOST_LISTED = 30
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
        raise WidthlabError(
            f"{self.source} has no numeric array named {name!r}. It holds {self.listing()}. "
            "Text, complex numbers, sparse matrices and links to other files are not read."
        )

    def listing(self) -> str:
        listed = [str(array) for array in self.values()]
        if len(listed) > MOST_LISTED:
            listed[MOST_LISTED:] = [f"{len(listed) - MOST_LISTED} more"]
        return ", ".join(listed) or "no numeric arrays"

    def holds(self, reference: str) -> bool:
        return self._resolved(reference)[0] in self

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
        if len({array.shape for array in arrays}) > 1:
            raise WidthlabError(f"Channels need one shape, unlike {', '.join(map(str, arrays))}.")
        return stacked(arrays) if len(arrays) > 1 else arrays[0]

    def _with_coordinates(self, array: Stored) -> Stored:
        group = array.name[: array.name.rfind("/") + 1]
        coordinates = {
            dim: vector
            for dim, size in zip(array.dims, array.shape, strict=False)
            if (vector := self.get(group + dim) or self.get(dim)) and vector.shape == (size,)
        }
        return replace(array, coordinates=coordinates)

    def _resolved(self, reference: str) -> tuple[str, str | None]:
        part = None if reference in self else re.fullmatch(r"(.+)\[(.*)\]", reference)
        name, index = part.groups() if part else (reference, None)
        name = name.lstrip("/")
        if name not in self:
            alike = [known for known in self if known.casefold() == name.casefold()]
            if len(alike) == 1:
                name = alike[0]
            elif len(self) == 1 and name in DEFAULT_NAMES and DEFAULT_NAMES.isdisjoint(self):
                name = next(iter(self))
        return name, index

    def _read(self, name: str, array: Stored, index: Slices) -> Shaped[np.ndarray, "..."]:
        with _reading(f"{name} in {self.source}"):
            values = np.asarray(array.read(index))
            # A MATLAB 5 listing does not tell.
            if not is_numeric(values.dtype):
                raise ValueError("it holds complex numbers or a sparse matrix")
        return values


@contextmanager
def open_arrays(path: Path) -> Iterator[Catalogue]:
    """Yield the numeric arrays of a file, by name. Slicing one reads it."""
    if not path.is_file():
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


def _index(text: str) -> Any:
    if text.strip() == "...":
        return ...
    if ":" not in text:
        return int(text)
    part = slice(*(int(bound) if bound.strip() else None for bound in text.split(":")))
    if part.step is not None and part.step < 1:
        raise ValueError("not a forward slice")
    return part

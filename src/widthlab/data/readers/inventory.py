"""The training arrays of files that nobody has described yet, sorted by what they may be."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

from widthlab.data.readers import names
from widthlab.data.readers.axes import role_of
from widthlab.data.readers.catalogue import Catalogue
from widthlab.data.readers.grids import MOST_DIMENSIONS, is_monotonic
from widthlab.data.readers.known_layouts import NO_STEPPING, Keys, known_layout
from widthlab.data.readers.names import matching
from widthlab.data.readers.stored import Stored

SIDES = ("input", "output")


@dataclass(frozen=True)
class Inventory:
    inputs: Catalogue
    outputs: Catalogue

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """The long axes of each array, but for coordinates that come along with another."""
        stored = [*self.inputs.values(), *self.outputs.values()]
        carried = {at.name for array in stored for at in array.coordinates.values()}
        shapes = _long_axes(self.inputs) | _long_axes(self.outputs)
        return {name: shape for name, shape in shapes.items() if name not in carried}

    @cached_property
    def coordinates(self) -> list[str]:
        """The arrays that are named like coordinates.

        Functions are called x and y too, but a mesh's x and y have a third array on them.
        """
        named = matching(f"{names.SPACE}|{names.TIME}", self.shapes)
        fields = [name for name in matching("[xy](_in|_out)?", named) if self._is_field(name)]
        shapes = [self.shapes[name] for name in fields]
        others = [shape for name, shape in self.shapes.items() if name not in named]
        if len(fields) > 1 and shapes[0] == shapes[1] and any(_has(at, shapes[0]) for at in others):
            return named
        return [name for name in named if name not in fields]

    def pairs(self) -> Iterator[tuple[list[Keys], list[str]]]:
        """Ever less certain groups of inputs and outputs, each with its doubts."""
        yield known_layout(self.inputs, self.outputs)
        inputs, outputs = map(self._values, (self.inputs, self.outputs))
        one_file = self.inputs is self.outputs
        if not one_file and len(inputs) == len(outputs) == 1:
            yield _paired(inputs, outputs), []
        for source, target in names.USUAL_PAIRS:
            # Scattered outputs may be a vector named y.
            yield _paired(matching(source, inputs), matching(target, _long_axes(self.outputs))), []
        sources = [name for name in inputs if len(_long_axes(self.inputs)[name]) > 1]
        targets = [name for name in outputs if len(self.shapes[name]) > 1]
        if one_file and len(targets) == 2:
            named = [pair for pair in permutations(targets) if names.is_pair(*pair)]
            yield [dict(zip(SIDES, pair, strict=True)) for pair in named], []
        if one_file and self._evolve_together(targets):
            yield [dict.fromkeys(SIDES, targets)], [NO_STEPPING]
        numbers = [name for name in inputs if name not in sources and self.is_parameter(name)]
        pairs = _paired([*sources, numbers] if numbers else sources, targets)
        doubt = "The names do not show which array is the input and which the output."
        yield [pair for pair in pairs if not one_file or pair["input"] != pair["output"]], [doubt]
        evolving = [name for name in targets if one_file and len(self.shapes[name]) > 2]
        yield [dict.fromkeys(SIDES, name) for name in evolving], [NO_STEPPING]
        yield _paired(matching("x", self.coordinates), matching("y", targets)), [doubt]

    def is_parameter(self, name: str) -> bool:
        """Whether a vector may hold a number that sets each function apart."""
        values = self._array(name)[...]
        return bool((values != values.flat[0]).any()) and not matching(names.BOOKKEEPING, [name])

    def is_line(self, name: str, size: int) -> bool:
        """Whether it could be the coordinates along an axis."""
        return self.shapes[name] == [size] and is_monotonic(self._array(name)[...].ravel())

    def is_table(self, name: str, size: int) -> bool:
        """Whether it could be a list of so many points."""
        *columns, rows = sorted(self.shapes[name])
        return rows == size and len(columns) == 1 and columns[0] <= MOST_DIMENSIONS

    def _values(self, file: Catalogue) -> list[str]:
        return [n for n in _long_axes(file) if n in self.shapes and n not in self.coordinates]

    def _array(self, name: str) -> Stored:
        return (self.outputs if name in self.outputs.shapes else self.inputs)[name]

    def _is_field(self, name: str) -> bool:
        """Whether it varies along several axes, as a meshgrid does not."""
        corner = (array := self._array(name))[(slice(8),) * array.ndim]
        varying = [(corner != corner.take([0], axis)).any() for axis in range(array.ndim)]
        return len(self.shapes[name]) > 1 and sum(varying) != 1

    def _evolve_together(self, fields: list[str]) -> bool:
        shapes = {tuple(self.shapes[name]) for name in fields}
        if len(shapes) != 1 or len(shapes.pop()) < 3:
            return False
        roles = set(map(role_of, self._array(fields[0]).dims)) or {""}
        # Where all axes but time are space, each time is one function.
        return bool(
            roles & {"sample", ""} and ("t" in roles or matching(names.TIME, self.coordinates))
        )


def _long_axes(file: Catalogue) -> dict[str, list[int]]:
    long = {name: [size for size in shape if size > 1] for name, shape in file.shapes.items()}
    long = {name: shape for name, shape in long.items() if shape}
    return {name: shape for name, shape in long.items() if not names.is_held_out(name)} or long


def _paired(sources: list[Any], targets: list[str]) -> list[Keys]:
    return [dict(zip(SIDES, pair, strict=True)) for pair in product(sources, targets)]


def _has(shape: list[int], part: list[int]) -> bool:
    return any(shape[start : start + len(part)] == part for start in range(len(shape)))

"""The keys for files that nobody has described yet: every reading that fits, and what is open."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from math import prod
from typing import Any

from widthlab.data import stored_layout
from widthlab.data.readers import names
from widthlab.data.readers.axes import MOST_OFFERED, AmbiguousAxes, Origin
from widthlab.data.readers.inventory import SIDES, Inventory
from widthlab.data.readers.known_layouts import Keys, known_layout
from widthlab.data.readers.names import matching
from widthlab.data.readers.selection import Selection, select
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener
from widthlab.errors import WidthlabError

GRID_KEYS = ("input_grid", "output_grid", "times")
MOST_TRIED = 12


@dataclass(frozen=True)
class Candidate:
    keys: Keys
    selection: Selection
    doubts: tuple[str, ...] = ()
    """Why the file does not settle this reading. Empty if it does."""

    def doubted(self, *doubts: str) -> "Candidate":
        return replace(self, doubts=(*self.doubts, *doubts))


@dataclass(frozen=True)
class Search:
    """For the readings of some files that agree with the keys that the user gave."""

    given: Keys
    opener: Opener

    @cached_property
    def arrays(self) -> Inventory:
        outputs = self.given.get("output_file") or self.given["file"]
        return Inventory(self.opener(self.given["file"]), self.opener(outputs))

    def candidates(self) -> list[Candidate]:
        """One without doubts, or some to choose from."""
        misfits = []
        for pairs, doubts in self._pairs():
            found: list[Candidate] = []
            for pair in pairs[:MOST_TRIED]:
                try:
                    found += self._completed(pair | self.given)
                except WidthlabError as error:
                    source, target = (" + ".join(_listed(pair[side])) for side in SIDES)
                    misfits.append(f"With {source} as input and {target} as output: {error}")
            if found:
                return _distinct(self._with_rivals([one.doubted(*doubts) for one in found]))
            # If the names show the pair, another pair that happens to fit is no answer.
            if not doubts and any(pair["output"] not in self.arrays.coordinates for pair in pairs):
                break
        file = self.arrays.inputs
        if misfits:
            raise WidthlabError(f"{file.source} holds {file.listing()}. {misfits[0]}")
        raise WidthlabError(
            f"{file.source} is no operator data set, as far as its names and shapes show: that "
            "takes many inputs and an output function for each, as two arrays or as one array of "
            f"trajectories. It holds {file.listing()}. If it is one, set input and output. "
            "A mesh that differs between functions is not read yet."
        )

    def unused(self, keys: Keys) -> list[str]:
        """The training arrays that `keys` leave out."""
        used = {name.partition("[")[0] for value in keys.values() for name in _listed(value)}
        return [name for name in self.arrays.shapes if name not in {*used, *GRID_KEYS}]

    def _pairs(self) -> Iterator[tuple[list[Keys], list[str]]]:
        named = {side: self.given[side] for side in SIDES if side in self.given}

        def agreeing(pairs: list[Keys]) -> list[Keys]:
            return [p for p in pairs if all(_listed(p[s]) == _listed(named[s]) for s in named)]

        if len(named) == 2:
            known = []
            with suppress(WidthlabError):
                known = agreeing(known_layout(self.arrays.inputs, self.arrays.outputs)[0])
            yield known or [named], []
            return
        yield from ((agreeing(pairs), doubts) for pairs, doubts in self.arrays.pairs())
        if named:
            others = [dict.fromkeys(SIDES, name) | named for name in self.unused(named)]
            yield others, ["The names do not show the other array."]

    def _completed(self, keys: Keys) -> list[Candidate]:
        """The readings of one input and output that use the most coordinates."""
        errors = []
        for options in self._grid_options(keys):
            fitting = []
            for grids in options:
                try:  # A test set must not decide whether the coordinates fit.
                    self._readings({k: v for k, v in (keys | grids).items() if not _is_of_sets(k)})
                    fitting.append(keys | grids)
                except WidthlabError as error:
                    errors.append(error)
            if fitting:
                found = [one for keys in fitting for one in self._readings(keys | self._test(keys))]
                return [other for one in found for other in self._with_leftovers(one)]
        raise errors[-1]

    def _readings(self, keys: Keys) -> list[Candidate]:
        def candidate(keys: Keys) -> Candidate:
            return Candidate(keys, select(DataFile(**keys), self.opener, Origin.PROPOSAL))

        try:
            return [candidate(keys)]
        except AmbiguousAxes as error:
            options = [keys | {"input_axes": a, "output_axes": b} for a, b in error.readings]
        return [candidate(keys).doubted("Nothing shows which axis is which.") for keys in options]

    def _grid_options(self, keys: Keys) -> list[list[Keys]]:
        """The uses of the arrays that are named like coordinates, from the fullest down to none."""
        free = [name for name in self.unused(keys) if name in self.arrays.coordinates]
        times = matching(names.TIME, free)

        def choices(side: str, unfit: str) -> list[tuple[str, ...]]:
            shape = getattr(self.arrays, f"{side}s").channels(_listed(keys[side])).shape
            fit = [name for name in free if set(self.arrays.shapes[name]) & set(shape)]
            fit = [name for name in fit if name not in times + matching(unfit, fit)][:MOST_TRIED]
            x, y, z = (matching(pattern, fit) for pattern in names.AXES.values())
            return [*product(x, y, z), *product(x, y), *product(fit), ()]

        spaces = [
            *product(choices("input", names.OUTPUT_ONLY), choices("output", names.INPUT_ONLY))
        ]
        # One vector may serve every axis.
        spaces += [(a * n, a * n) for a, b in spaces if a == b and len(a) == 1 for n in (2, 3)]
        options = [(*space, time) for space in spaces for time in [*product(times), ()]]
        ranks: dict[tuple[int, int], list[Keys]] = {}
        for option in [*options, *(((name,), (name,), ()) for name in times)]:
            grids = {key: at for key, at in zip(GRID_KEYS, option, strict=True) if at}
            grids = {key: at for key, at in grids.items() if self._is_open(key, keys)}
            used = [name for at in grids.values() for name in at]
            # Time is the functions' one axis only where no other coordinates fit.
            distinct = 0 if set(times) & set(option[0]) else len(set(used))
            rank = ranks.setdefault((distinct, len(used)), [])
            if (named := {key: _one_or_list(at) for key, at in grids.items()}) not in rank:
                rank.append(named)
        return [ranks[rank] for rank in sorted(ranks, reverse=True)]

    def _is_open(self, key: str, keys: Keys) -> bool:
        return not (key in keys or self.arrays.inputs.holds(key) or self.arrays.outputs.holds(key))

    def _with_leftovers(self, candidate: Candidate) -> list[Candidate]:
        """An axis has even steps for certain only if no unused array could be its coordinates."""
        keys, functions = candidate.keys, candidate.selection.stored[0]
        fields = functions.inputs, functions.outputs, functions.outputs
        even = {
            key: lengths
            for key, field, axes in zip(GRID_KEYS, fields, ("xyz", "xyz", "t"), strict=True)
            if self._is_open(key, keys)
            and axes[0] not in field.given.lengths
            and (
                lengths := tuple(
                    field.size(a) for a in field.lines if a in axes and a in field.axes
                )
            )
        }
        unused, shapes = self.unused(keys), self.arrays.shapes
        times = matching(names.TIME, unused)
        space = [name for name in unused if name in self.arrays.coordinates and name not in times]
        named = times * ("times" in even) + space * bool(set(even) - {"times"})
        others = []
        for lengths in dict.fromkeys(even.values()):
            served = [key for key in even if even[key] == lengths]
            meshes = [
                name for name in space if len(shapes[name]) > 1 and lengths[0] in shapes[name]
            ]
            if meshes and "times" not in served:
                # Even steps would be wrong, so the reason why these do not fit is the answer.
                others += self._readings(keys | dict.fromkeys(served, _one_or_list(meshes[:3])))
            lines = ([name for name in unused if self.arrays.is_line(name, n)] for n in lengths)
            tables = [(name,) for name in unused if self.arrays.is_table(name, prod(lengths))]
            for arrays in islice([*product(*lines), *tables], 3):
                with suppress(WidthlabError):
                    others += self._readings(keys | dict.fromkeys(served, _one_or_list(arrays)))
        doubts = [f"{name} is named like coordinates, but fits no axis." for name in named]
        doubts += ["Another array could be the coordinates."] * bool(others)
        if not doubts:
            return [candidate]
        found = (replace(one, keys=dict.fromkeys(even) | one.keys) for one in (*others, candidate))
        return [one.doubted(*doubts) for one in found]

    def _with_rivals(self, found: list[Candidate]) -> list[Candidate]:
        """Usual names settle a pair only if no other array has an entry for each function."""
        keys, shapes = found[0].keys, self.arrays.shapes
        pair = [name for side in SIDES for name in _listed(keys[side])]
        plain = matching(names.INPUT, pair) and matching(names.OUTPUT, pair)
        if plain or keys["input"] == keys["output"] or set(SIDES) <= set(self.given):
            return found
        rivals = [
            name
            for name in self.unused(keys)
            if found[0].selection.stored[0].count in shapes[name]
            and name not in self.arrays.coordinates
            and not any(names.is_derived(name, source) for source in pair)
            and (len(shapes[name]) > 1 or self.arrays.is_parameter(name))
        ]
        if not rivals or found[0].doubts:
            return found
        for side in reversed(SIDES):
            listed = _listed(keys[side])
            alike = [name for name in rivals if shapes[name] == shapes.get(listed[0])]
            if alike and side not in self.given:
                with suppress(WidthlabError):
                    wider = {key: keys[key] for key in SIDES} | {side: [*listed, *alike]}
                    found = [*found, *self._completed(wider | self.given)]
        doubt = f"Each function also has an entry in {', '.join(rivals)}."
        return [one.doubted(doubt) for one in found]

    def _test(self, keys: Keys) -> Keys:
        """The arrays that have "test" in their name where a training array has "train"."""
        paths = [keys[key] for key in ("test_file", "test_output_file") if keys.get(key)]
        files = list(map(self.opener, paths)) or [self.arrays.inputs, self.arrays.outputs]
        found: Keys = {}
        for key in ("input", "output", "output_grid"):
            for option in zip(*map(names.for_testing, _listed(keys.get(key))), strict=False):
                if all(any(file.holds(name) for file in files) for name in option):
                    found.setdefault(f"test_{key}", _one_or_list(option))
        whole = paths or {"test_input", "test_output"} <= set(found)
        return {key: name for key, name in found.items() if whole and key not in keys}


def _distinct(found: list[Candidate]) -> list[Candidate]:
    """Without those that read the same values onto the same points as an earlier one."""
    distinct: dict[str, Candidate] = {}
    for one in found:
        layouts = stored_layout.to_attrs(*one.selection.stored[0].layouts)
        distinct.setdefault(repr([layouts, *(one.keys[side] for side in SIDES)]), one)
    doubts = ["More than one reading fits."] * (len(distinct) > 1)
    return [one if one.doubts else one.doubted(*doubts) for one in distinct.values()][:MOST_OFFERED]


def _is_of_sets(key: str) -> bool:
    return key.startswith("test_") or key.endswith("samples")


def _listed(value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if isinstance(value, str) else []


def _one_or_list(arrays: Any) -> Any:
    return arrays[0] if len(arrays) == 1 else list(arrays)

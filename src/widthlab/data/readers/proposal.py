"""The keys for files that nobody has described yet, proposed from names and shapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any

from widthlab.data.layout import Sizes
from widthlab.data.readers.axes import AmbiguousAxes
from widthlab.data.readers.catalogue import Catalogue
from widthlab.data.readers.plan import plan
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener
from widthlab.data.readers.stored import Stored
from widthlab.errors import WidthlabError

Keys = dict[str, Any]
GridNames = tuple[tuple[str, ...], ...]
"""The arrays for `input_grid`, `output_grid` and `times`."""

USUAL_PAIRS = [
    (r"inputs?|branch|.*_in", r"outputs?|targets?|labels?|.*_out"),
    (r"a|f|nu|coeffs?|forcing|source|u_?0|ic|initial.*", r"u|s|sol|solutions?|tensor"),
    (r"x|x/?0|x_branch", r"y"),
    (r"u", r"s|v|gu"),
]
SPACE = r"[xy]([_-]?(in|out))?|x/?1|xx|yy|.*(grid|mesh|coord|point|sensor|trunk|(?<![a-z])loc).*"
TIME = r"tt?|times?|t[_-]?(coord.*|span|grid)"
INPUT_ONLY = r".*(input|_in$|sensor).*"
OUTPUT_ONLY = r"x/?1|.*(output|_out$|trunk).*"
MOST_TRIED = 6


@dataclass(frozen=True)
class Proposal:
    keys: Keys
    sizes: Sizes
    doubts: list[str]
    """What the user should confirm."""


def propose(files: dict[str, Path], opener: Opener) -> Proposal:
    """The first keys that fit the training arrays, trying those that explain the most first."""
    training = {key: path for key, path in files.items() if not key.startswith("test")}
    inputs, outputs = opener(files["file"]), opener(files.get("output_file", files["file"]))
    tests = [opener(path) for key, path in files.items() if key not in training]
    misfits = []
    for names, doubts in _pairs(inputs, outputs):
        space, times = _coordinate_names([inputs, outputs], taken=set(names.values()))
        for option in _grid_options(space, times):
            grids = {
                key: arrays[0] if len(arrays) == 1 else list(arrays)
                for key, arrays in zip(("input_grid", "output_grid", "times"), option, strict=True)
                if arrays
            }
            if misfit := _misfit(training | names | grids, opener):
                continue
            if unused := sorted({*space, *times}.difference(*option)):
                doubts.append(f"Named like coordinates, but not used as such: {', '.join(unused)}.")
            keys = files | names | grids
            return _settled(keys | _test_names(keys, tests or [inputs, outputs]), doubts, opener)
        misfits.append(f" With {names['input']} and {names['output']} as such: {misfit}")
    raise WidthlabError(
        f"{files['file']} is no operator data set: that takes many input functions and an output "
        f"function for each, as two arrays or as one array of trajectories. "
        f"It holds {inputs.listing()}.{''.join(misfits[:1])}"
    )


def _misfit(keys: Keys, opener: Opener) -> str | None:
    try:
        _settled(keys, [], opener)
    except WidthlabError as error:
        return str(error)
    return None


def _settled(keys: Keys, doubts: list[str], opener: Opener) -> Proposal:
    try:
        return Proposal(keys, plan(DataFile(**keys), opener).sizes, doubts)
    except AmbiguousAxes as error:
        axes = dict(zip(("input_axes", "output_axes"), map(list, error.likeliest), strict=True))
        doubt = "The file does not show which axis is which: confirm input_axes and output_axes."
        return _settled(keys | axes, [*doubts, doubt], opener)


def _pairs(inputs: Catalogue, outputs: Catalogue) -> Iterator[tuple[Keys, list[str]]]:
    """Candidates for the input and the output array."""
    sources, targets = _names(inputs, least_axes=2), _names(outputs, least_axes=1)
    for source, target in USUAL_PAIRS:
        for pair in product(_matching(source, sources), _matching(target, targets)):
            if not _is_meshgrid(inputs[pair[0]], outputs[pair[1]]):
                yield {"input": pair[0], "output": pair[1]}, []
    sources, targets = (
        [name for name in _names(file, least_axes=2) if not _matching(f"{TIME}|{SPACE}", [name])]
        for file in (inputs, outputs)
    )
    unnamed = combinations(sources, 2) if inputs is outputs else product(sources, targets)
    for pair in islice(unnamed, MOST_TRIED):
        doubt = "The names do not show which array is which: confirm input and output."
        yield {"input": pair[0], "output": pair[1]}, [doubt]
    for name in sources[:MOST_TRIED] if inputs is outputs else []:
        if len(_long_axes(inputs, name)) > 2:
            doubt = f"{name} is read as trajectories, with the first state of each as its input."
            yield {"input": name, "output": name}, [doubt]


def _is_meshgrid(first: Stored, second: Stored) -> bool:
    """Arrays named x and y are functions in one file and coordinates in the next."""
    if first.ndim != 2 or first.shape != second.shape:
        return False
    corners = [array[:8, :8] for array in (first, second)]
    flat = [[(at == at[:1]).all(), (at == at[:, :1]).all()] for at in corners]
    return sorted(flat) == [[False, True], [True, False]]


def _coordinate_names(files: list[Catalogue], taken: set[str]) -> tuple[list[str], list[str]]:
    """The arrays that are named like space and like time, and that no array carries already."""
    dims = {dim for file in files for name in taken & set(file) for dim in file[name].dims}
    names = sorted({name for file in files for name in _names(file, least_axes=1)} - taken - dims)
    times = _matching(TIME, names)
    return [name for name in _matching(SPACE, names) if name not in times][:MOST_TRIED], times[:1]


def _grid_options(space: list[str], times: list[str]) -> list[GridNames]:
    """From the fullest use of the arrays down to none."""

    def choices(unfit: str) -> list[tuple[str, ...]]:
        fit = [name for name in space if not _matching(unfit, [name])]
        planes = product(_matching("x.*", fit), _matching("y.*", fit))
        return [*planes, *((name,) for name in fit), ()]

    def explained(option: GridNames) -> tuple[int, int]:
        used = [name for names in option for name in names]
        return len(set(used)), len(used)

    squares = [((name, name), (name, name)) for name in space]
    grids = [*product(choices(OUTPUT_ONLY), choices(INPUT_ONLY)), *squares]
    options = {(*pair, time): None for pair in grids for time in (tuple(times), ())}
    *some, none = sorted(options, key=explained, reverse=True)
    # Time may be the only axis that the functions have.
    return [*some, *(((name,), (name,), ()) for name in times), none]


def _test_names(keys: Keys, files: list[Catalogue]) -> Keys:
    """The arrays that have "test" in their name where a training array has "train"."""
    renamed = {
        f"test_{key}": for_testing(keys[key])
        for key in ("input", "output", "output_grid")
        if isinstance(keys.get(key), str) and for_testing(keys[key]) != keys[key]
    }
    found = {key: name for key, name in renamed.items() if any(name in file for file in files)}
    return found if "test_file" in keys or {"test_input", "test_output"} <= set(found) else {}


def for_testing(name: str) -> str:
    """`name` with "train" turned into "test", in the same letter case."""
    for train, test in (("(?<![a-z])train(ing)?", "test"), ("Train", "Test"), ("TRAIN", "TEST")):
        name = re.sub(train, test, name)
    return name


def is_for_testing(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])test|Test|TEST", name))


def _names(file: Catalogue, least_axes: int) -> list[str]:
    names = [name for name in file if len(_long_axes(file, name)) >= least_axes]
    return [name for name in names if not is_for_testing(name)] or names


def _long_axes(file: Catalogue, name: str) -> list[int]:
    return [size for size in file[name].shape if size > 1]


def _matching(pattern: str, names: list[str]) -> list[str]:
    """The names that match, apart from letter case, a group before them and the word "train"."""

    def bare(name: str) -> str:
        untagged = re.sub(r"[_-]?(train(ing)?|test)", "", name.lower()).strip("_-/")
        return re.sub(r".*/(?!\d+$)", "", untagged)

    return [name for name in names if re.fullmatch(pattern, bare(name))]

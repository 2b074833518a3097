"""From the keys of a problem to the arrays that they name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from widthlab.data.readers.catalogue import Catalogue
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.stored import BLOCK_VALUES, Stored
from widthlab.errors import WidthlabError

Opener = Callable[[Path], Catalogue]


@dataclass(frozen=True)
class Source:
    """The input or the output functions of the training or the test set, as they are stored."""

    array: Stored
    space: list[Stored]
    time: Stored | None
    catalogue: Catalogue


Pair = tuple[Source, Source]


def training_pair(settings: DataFile, opener: Opener) -> Pair:
    return _pair(settings, opener(settings.file), opener(settings.output_file or settings.file))


def held_out_pair(settings: DataFile, opener: Opener) -> Pair | None:
    """The test set, if it is stored apart. It need not repeat the grids."""
    if not settings.has_test_set:
        return None
    inputs = opener(settings.test_file or settings.file)
    path = settings.test_output_file or settings.test_file or settings.output_file or settings.file
    outputs = opener(path)

    def repeated(names: Sequence[str] | None) -> Sequence[str] | None:
        return (
            names
            if all(inputs.holds(name) or outputs.holds(name) for name in names or ())
            else None
        )

    renamed = {
        "input": settings.test_input or settings.input,
        "output": settings.test_output or settings.output,
        "input_grid": repeated(settings.input_grid),
        "output_grid": settings.test_output_grid or repeated(settings.output_grid),
        "times": settings.times if settings.times and repeated([settings.times]) else None,
    }
    return _pair(settings.model_copy(update=renamed), inputs, outputs)


def _pair(settings: DataFile, inputs: Catalogue, outputs: Catalogue) -> Pair:
    def coordinates(names: Sequence[str] | None, key: str, *files: Catalogue) -> list[Stored]:
        # An array that is named after its key needs no mention.
        names = names or [key] * any(file.holds(key) for file in files)
        found = [next((f for f in files if f.holds(name)), files[0]).find(name) for name in names]
        return list(map(_common, found))

    input_names, output_grid = settings.input, settings.output_grid
    if _is_deepxde_pair(inputs, name := input_names[0]):
        input_names, output_grid = (f"{name}/0",), output_grid or (f"{name}/1",)
    input_space = coordinates(settings.input_grid, "input_grid", inputs, outputs)
    output_space = coordinates(output_grid, "output_grid", outputs, inputs)
    times = coordinates([settings.times] if settings.times else None, "times", outputs, inputs)
    time = times[0].squeezed() if times else None
    if time and time.ndim == 1 and time.name == "t-coordinate":
        # PDEBench stores one time more than it has steps.
        steps = outputs.channels(settings.output).shape
        if time.shape[0] - 1 in steps[1:2] or time.shape[0] not in steps:
            time = replace(time.select(slice(-1)), name="t-coordinate[:-1]")
    return (
        Source(inputs.channels(input_names), input_space, None, inputs),
        Source(outputs.channels(settings.output), output_space, time, outputs),
    )


def _common(grid: Stored) -> Stored:
    """The grid that each function's group repeats."""
    if "*" not in grid.name or grid.dims[:1] != ("sample",):
        return grid
    first, at_once = grid[0], max(1, BLOCK_VALUES // prod(grid.shape[1:]))
    if any((grid[row : row + at_once] != first).any() for row in range(0, grid.shape[0], at_once)):
        raise WidthlabError(
            f"{grid} differs between functions. widthlab does not yet read functions that each "
            "have their own mesh or times."
        )
    return grid.select(0)


def _is_deepxde_pair(catalogue: Catalogue, name: str) -> bool:
    parts = [catalogue.holds(f"{name}/{position}") for position in range(3)]
    return parts == [True, True, False] and name not in catalogue

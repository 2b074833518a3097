"""Which of some files hold the inputs, the outputs and the test set."""

from pathlib import Path

from widthlab.data.readers import names
from widthlab.data.readers.catalogue import Catalogue
from widthlab.data.readers.known_layouts import known_layout
from widthlab.data.readers.sources import Opener
from widthlab.errors import WidthlabError


def file_keys(paths: list[Path], opener: Opener) -> list[dict[str, Path]]:
    """The key for each file, inputs first. Where the names deny that order, the reverse too."""
    training = [path for path in paths if not _is_for_testing(path)] or paths
    tests = [path for path in paths if path not in training]
    if len(training) == 2 and not tests and _are_two_sets(*map(opener, training)):
        training, tests = training[:1], training[1:]
    if not tests:
        siblings = [next(filter(Path.exists, _for_testing(path)), None) for path in training]
        tests = list(filter(None, siblings)) if all(siblings) else []
    if len(training) not in {1, 2} or len(tests) not in {0, len(training)}:
        raise WidthlabError(
            "Give one data file, or an input file and an output file, and optionally the same "
            'again with "test" in their names.'
        )
    if _are_reversed(tests) != _are_reversed(training):
        tests.reverse()
    keys = [*["file", "output_file"][: len(training)], "test_file", "test_output_file"]
    steps = (-1, 1) if _are_reversed(training) else (1,)
    return [dict(zip(keys, training[::step] + tests[::step], strict=False)) for step in steps]


def _are_two_sets(first: Catalogue, second: Catalogue) -> bool:
    """Whether each file has inputs and outputs of its own."""
    if set(first.shapes) != set(second.shapes) or "whole" in first:
        return False
    fields = [shape for shape in first.shapes.values() if sum(size > 1 for size in shape) > 1]
    return len(fields) > 1 or bool(known_layout(first, first)[0])


def _are_reversed(paths: list[Path]) -> bool:
    stems = [path.stem for path in paths]
    return len(paths) == 2 and names.is_pair(*stems[::-1]) and not names.is_pair(*stems)


def _is_for_testing(path: Path) -> bool:
    return names.is_for_testing(path.name) or path.parent.name.lower() in ("test", "testing")


def _for_testing(path: Path) -> list[Path]:
    """Beside the file, or in a folder beside its own."""
    folders = [path.parent, *map(path.parent.with_name, names.for_testing(path.parent.name))]
    files = [*names.for_testing(path.name), path.name]
    return [folder / file for folder in folders for file in files if folder / file != path]

"""`widthlab inspect`: what a data file holds, and a study of it that runs as it stands."""

import re
import textwrap
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import yaml

from widthlab.data.layout import Sizes
from widthlab.data.readers import file_opener
from widthlab.data.readers.plan import plan
from widthlab.data.readers.proposal import Keys, for_testing, is_for_testing, propose
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener
from widthlab.errors import WidthlabError

TRAINING = {
    "widths": [8, 16, 32],
    "seeds": [0, 1, 2],
    "steps": 1000,
    "batch_size": 32,
    "log_every": 10,
    "parametrisation": "mup",  # under which one learning rate suits every width
    "activation": "gelu",
    "learning_rate": 0.02,
    "schedule": "cosine",
    "don": {"frequencies": 8},
    "fno": {"modes": 8, "padding": 0.125},
}
# A first study should take minutes, so larger data is thinned to these sizes.
MOST_FUNCTIONS = {"samples": 2000, "validation_samples": 200, "test_samples": 1000}
MOST_VALUES = 2**25
MOST_POINTS_PER_AXIS = {1: 256, 2: 64}
MOST_TIMES = 32


def inspect(paths: list[Path]) -> str:
    """A config file for the data in `paths`, headed by a list of its arrays."""
    with file_opener() as opener:
        files = _roles([path.absolute() for path in paths], opener)
        proposal = propose(files, opener)
        keys = proposal.keys | _strides(proposal.sizes)
        keys |= _counts(plan(DataFile(**keys), opener).sizes)
        sizes = plan(DataFile(**keys), opener).sizes
        comments = [f"{path.name} holds {opener(path).listing()}." for path in files.values()]
    comments += [_summary(sizes), *proposal.doubts]
    if thinned := [key for key in keys if key not in proposal.keys]:
        comments.append(f"Some data is left out for a quick first study: see {', '.join(thinned)}.")
    name = _study_name(files["file"])
    on_one_grid = not sizes.scattered and len(sizes.input_grid) == len(sizes.output_grid)
    study = {
        "models": ["don", "fno"] if on_one_grid else ["don"],
        **TRAINING,
        "problems": {name: keys | {key: str(path) for key, path in files.items()}},
    }
    lines = [line for comment in comments for line in textwrap.wrap(_printable(comment), 98)]
    config = {"study": name, "studies": {name: study}}
    return "".join(f"# {line}\n" for line in lines) + yaml.dump(
        config, Dumper=_Dumper, sort_keys=False, width=1000
    )


class _Dumper(yaml.SafeDumper):
    """Writes lists on one line and mappings as blocks."""

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: Any = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)


def _roles(paths: list[Path], opener: Opener) -> dict[str, Path]:
    """The key for each file. Inputs come before outputs, and test files are named so."""
    training = [path for path in paths if not is_for_testing(path.name)] or paths
    tests = [path for path in paths if path not in training]
    if len(training) == 2 and not tests and len(opener(training[0])) > 1:
        same_arrays = set(opener(training[0])) == set(opener(training[1]))
        training, tests = (training[:1], training[1:]) if same_arrays else (training, [])
    siblings = [path.with_name(for_testing(path.name)) for path in training]
    if not tests and all(path.is_file() and path not in training for path in siblings):
        tests = siblings
    if len(training) not in {1, 2} or len(tests) not in {0, len(training)}:
        raise WidthlabError(
            "Give one data file, or an input file and an output file, and optionally the same "
            'again with "test" in their names.'
        )
    keys = [*["file", "output_file"][: len(training)], "test_file", "test_output_file"]
    return dict(zip(keys, training + tests, strict=False))


def _strides(sizes: Sizes) -> Keys:
    most_points = MOST_POINTS_PER_AXIS[len(sizes.input_grid)]
    grids = sizes.input_grid + (() if sizes.scattered else sizes.output_grid)
    # A short axis must not be thinned away for the sake of a long one.
    stride = min(ceil(max(grids) / most_points), max(1, min(grids) // 8))
    strides = {"stride": stride, "time_stride": ceil(sizes.times / MOST_TIMES)}
    return {key: step for key, step in strides.items() if step > 1}


def _counts(sizes: Sizes) -> Keys:
    counts: Keys = {key: min(getattr(sizes, key), most) for key, most in MOST_FUNCTIONS.items()}
    share = min(1, MOST_VALUES / replace(sizes, **counts).values)
    counts = {key: ceil(count * share) for key, count in counts.items()}
    return {key: count for key, count in counts.items() if count < getattr(sizes, key)}


def _summary(sizes: Sizes) -> str:
    def described(grid: tuple[int, ...], channels: int) -> str:
        return (
            " x ".join(map(str, grid)) + " points" + f" with {channels} channels" * (channels > 1)
        )

    outputs = "up to " * sizes.scattered + described(sizes.output_grid, sizes.output_channels)
    return (
        f"Inputs on {described(sizes.input_grid, sizes.input_channels)}, outputs on {outputs}"
        f"{f' at {sizes.times} times' if sizes.times else ''}. Functions: {sizes.samples} for "
        f"training, {sizes.validation_samples} for validation, {sizes.test_samples} for testing."
    )


def _study_name(path: Path) -> str:
    words = [word for word in re.findall(r"[A-Za-z0-9]+", path.stem) if word.lower() != "train"]
    return "_".join(words)[:48].lower() + "_data" if words else "my_data"


def _printable(text: str) -> str:
    # YAML refuses control characters, even in comments.
    return "".join(character if character.isprintable() else "?" for character in text)

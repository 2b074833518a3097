"""`widthlab inspect`: a study of some data files that is right and plans, or else a question."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import yaml

from widthlab.config.base import tidy_keys
from widthlab.config.messages import validated
from widthlab.data.layout import Sizes
from widthlab.data.readers import file_opener
from widthlab.data.readers.files import file_keys
from widthlab.data.readers.known_layouts import Keys
from widthlab.data.readers.proposal import Candidate, Search
from widthlab.data.readers.selection import select
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener
from widthlab.engine.jobs import Plan
from widthlab.errors import WidthlabError
from widthlab.models import MODELS, model_class
from widthlab.studies.keys import takers
from widthlab.studies.planning import plan_study, whole_config
from widthlab.studies.problems import plan_problem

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
}
ARCHITECTURE = {"frequencies": 8, "modes": 8, "padding": 0.125}
# A first study should take minutes, so larger data is thinned to these sizes.
MOST_FUNCTIONS = {"samples": 2000, "validation_samples": 200, "test_samples": 1000}
MOST_VALUES = 2**25
MOST_POINTS_PER_AXIS = {1: 256, 2: 64, 3: 24}
MOST_TIMES = 32
MOST_PAIRS = 4096
"""In one batch of (function, point) pairs."""


def inspect(paths: list[Path], entries: Iterable[str] = ()) -> str:
    """A config file for the data in `paths`. `entries` are KEY=VALUE, for the data or the study."""
    given, training = _given(entries)
    with file_opener() as opener:
        search, candidate, comments = _settled(paths, given, opener)
        chosen = _tidied(candidate.keys)
        keys = _strides(candidate.selection.sizes) | chosen
        keys = chosen | _counts(select(DataFile(**keys), opener).sizes) | keys
        unused = search.unused(keys)
    name = _study_name(keys["file"])
    keys = {
        key: str(at) if isinstance(at, Path) else at for key, at in keys.items() if at is not None
    }
    sizes = plan_problem(Plan(study=name, folder=Path()), name, keys).sizes
    # Inputs on a mesh are stored along a line, which is no grid for a model to rely on.
    on_mesh = candidate.selection.stored[0].inputs.layout.locations is not None
    usable = replace(sizes, scattered=sizes.scattered or on_mesh)
    models = [model for model in MODELS if _can_learn(model, usable)]
    study = _training(models, sizes, training) | {"problems": {name: keys}}
    config = {"study": name, "studies": {name: study}}
    plan_study(whole_config(config))

    comments.append(
        f"{_summary(sizes)} Functions: {sizes.samples} for training, "
        f"{sizes.validation_samples} for validation, {sizes.test_samples} for testing."
    )
    if unused:
        comments.append(f"Not used: {', '.join(unused)}.")
    if thinned := [key for key in keys if key not in chosen]:
        comments.append(f"Some data is left out for a quick first study: see {', '.join(thinned)}.")
    lines = [line for comment in comments for line in textwrap.wrap(_printable(comment), 98)]
    return "".join(f"# {line}\n" for line in lines) + yaml.dump(
        config, Dumper=_Dumper, sort_keys=False, width=1000
    )


def _settled(paths: list[Path], given: Keys, opener: Opener) -> tuple[Search, Candidate, list[str]]:
    """The one reading of the files, and a line on what each holds. Raises the question, if any."""
    orders = file_keys([path.absolute() for path in paths], opener)
    orders = orders[-1:] if "file" in given else orders
    searches = [Search(_tidied(files | given), opener) for files in orders]
    files = [path for path in searches[0].given.values() if isinstance(path, Path)]
    listings = [f"{path.name} holds {opener(path).listing()}." for path in files]
    candidates = [candidate for search in searches for candidate in search.candidates()]
    if len(searches) > 1:
        doubt = "The files' names say that the output was given before the input."
        raise WidthlabError(_question([*listings, doubt], candidates, with_files=True))
    if candidates[0].doubts:
        raise WidthlabError(_question(listings, candidates))
    return searches[0], candidates[0], listings


class _Dumper(yaml.SafeDumper):
    """Writes lists on one line and mappings as blocks."""

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: Any = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)


def _given(entries: Iterable[str]) -> tuple[Keys, Keys]:
    """The keys of the data, and those of the study."""
    data: Keys = {}
    study: Keys = {}
    for entry in entries:
        if "=" not in entry:
            raise WidthlabError(f"--set takes KEY=VALUE, and not {entry!r}.")
        ((key, text),) = tidy_keys(dict([entry.split("=", 1)])).items()
        try:
            if key not in DataFile.model_fields:
                study[key] = yaml.safe_load(text)
            elif key.endswith("file"):
                data[key] = Path(text).expanduser().absolute()
            elif text.startswith("["):
                # Names such as 0010 and no stay text.
                data[key] = yaml.load(text, yaml.BaseLoader)
            else:
                data[key] = None if text == "null" else text
        except yaml.YAMLError as error:
            raise WidthlabError(f"--set {entry}: the value is no valid YAML. {error}") from None
    return data, study


def _tidied(keys: Keys) -> Keys:
    """Checked, in their usual order, and with one array's name in place of a list of one."""
    checked = validated(DataFile, keys, "").model_dump(exclude_unset=True)
    ordered = sorted(checked.items(), key=lambda item: not item[0].endswith("file"))
    listed = ((key, list(at) if isinstance(at, tuple) else at) for key, at in ordered)
    return {key: at[0] if isinstance(at, list) and len(at) == 1 else at for key, at in listed}


def _question(facts: list[str], candidates: list[Candidate], with_files: bool = False) -> str:
    doubts = {doubt: None for candidate in candidates for doubt in candidate.doubts}
    text = " ".join([*facts, *doubts, "Run the command again with the keys that are right:"])
    lines = textwrap.wrap(_printable(text), 90)
    for candidate in candidates:
        keys = _tidied(candidate.keys)
        asked = [key for key in keys if with_files or not key.endswith("file")]
        entries = [f"--set {shlex.quote(f'{key}={_typed(keys[key])}')}" for key in asked]
        count = candidate.selection.stored[0].count
        lines += ["", f"  {count} functions. {_summary(candidate.selection.sizes)}"]
        lines.append(f"    {' '.join(entries)}")
    return "\n".join(lines)


def _typed(value: Any) -> str:
    if not isinstance(value, list):
        return "null" if value is None else str(value)
    names = (name if re.fullmatch(r"\w[\w./-]*", name) else json.dumps(name) for name in value)
    return f"[{','.join(names)}]"


def _strides(sizes: Sizes) -> Keys:
    strides = {"time_stride": ceil(sizes.times / MOST_TIMES)}
    grid = sizes.output_grid
    # An output on another grid may depend on every input point.
    if not sizes.scattered and sizes.input_grid in (grid, (1,)):
        # A short axis must not be thinned away for the sake of a long one.
        strides["stride"] = min(ceil(max(grid) / MOST_POINTS_PER_AXIS[len(grid)]), min(grid) // 8)
    return {key: step for key, step in strides.items() if step > 1}


def _counts(sizes: Sizes) -> Keys:
    counts: Keys = {key: min(getattr(sizes, key), most) for key, most in MOST_FUNCTIONS.items()}
    share = min(1, MOST_VALUES / replace(sizes, **counts).values)
    counts = {key: ceil(count * share) for key, count in counts.items()}
    return {key: count for key, count in counts.items() if count < getattr(sizes, key)}


def _training(models: list[str], sizes: Sizes, given: Keys) -> Keys:
    study: Keys = {"models": models, **TRAINING}
    study["batch_size"] = min(study["batch_size"], sizes.samples)
    if sizes.scattered and not sizes.shared:
        # Batches count (function, point) pairs, and the study keeps the epochs of any other.
        pairs = study["batch_size"] * sizes.points * sizes.output_channels
        study["batch_size"] = min(pairs, MOST_PAIRS)
        study["steps"] = ceil(study["steps"] * pairs / study["batch_size"])
    models = given.get("models") or models
    for name in filter(models.__contains__, MODELS):
        study[name] = {key: value for key, value in ARCHITECTURE.items() if name in takers(key)}
    return study | given


def _can_learn(model: str, sizes: Sizes) -> bool:
    try:
        model_class(model)().check(sizes, "adam")
    except WidthlabError:
        return False
    return True


def _summary(sizes: Sizes) -> str:
    def described(grid: tuple[int, ...], channels: int) -> str:
        points = " x ".join(map(str, grid)) + " points"
        return points + f" with {channels} channels" * (channels > 1)

    inputs = f"Inputs on {described(sizes.input_grid, sizes.input_channels)}"
    if sizes.input_grid == (1,):
        inputs = f"Inputs of {sizes.input_channels} number{'s' * (sizes.input_channels > 1)}"
    outputs = described(sizes.output_grid, sizes.output_channels)
    outputs = outputs.replace("points", "scattered points") if sizes.scattered else outputs
    return f"{inputs}, outputs on {outputs}{f' at {sizes.times} times' if sizes.times else ''}."


def _study_name(path: Path) -> str:
    words = re.findall(r"[a-z0-9]+", path.stem.lower())
    words = [word for word in words if word not in ("train", "training")]
    return "_".join(words)[:48] + "_data" if words else "my_data"


def _printable(text: str) -> str:
    # YAML refuses control characters, even in comments.
    return "".join(character if character.isprintable() else "?" for character in text)

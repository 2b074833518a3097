"""What planning needs to know of a user's files, remembered for as long as they stay untouched."""

import resource
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from widthlab import store
from widthlab.cache import cache_folder
from widthlab.data.layout import Sizes, sizes_of
from widthlab.engine.fingerprint import code_digest, digest
from widthlab.errors import WidthlabError


class Survey(BaseModel):
    sizes: Sizes
    digest: str
    """Of the values after the checks, however they were saved."""
    memory_mb: float
    format_version: int = store.FORMAT_VERSION


def survey(problem: str, settings: dict[str, Any], paths: list[Path]) -> Survey:
    """Of the problem class at `module:Class`, which reads `paths`."""
    code = code_digest("widthlab.data.build", "widthlab.data.survey", problem)
    memo = cache_folder() / "surveys" / digest(problem, settings, code, list(map(_state, paths)))
    with suppress(OSError, ValidationError):
        return Survey.model_validate_json(memo.read_bytes())

    from widthlab.data.build import make_data  # slow to import

    try:
        dataset = make_data(problem, settings)
    except MemoryError:
        raise WidthlabError("The data does not fit in memory: use fewer samples.") from None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    found = Survey(sizes=sizes_of(dataset), digest=dataset.attrs["digest"], memory_mb=peak)
    store.write_text(found.model_dump_json(), memo)
    return found


def _state(path: Path) -> list[Any]:
    """Unlike the time of modification, the time of change cannot be set back."""
    try:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        states = ((file.resolve(), file.stat()) for file in files)
        return [(file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in states]
    except OSError as error:
        raise WidthlabError(f"Cannot read {path}: {error.strerror}.") from error

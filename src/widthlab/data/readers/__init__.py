"""A user's own data, from any of the formats in `formats.py` to the layout of `layout.py`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import xarray as xr
from jaxtyping import Shaped

from widthlab.data.layout import Sizes
from widthlab.data.readers.axes import Origin
from widthlab.data.readers.catalogue import in_memory, open_arrays
from widthlab.data.readers.selection import Selection, select
from widthlab.data.readers.settings import DataFile
from widthlab.data.readers.sources import Opener

__all__ = ["describe", "from_arrays", "load", "open_arrays"]


def describe(settings: DataFile) -> Sizes:
    """The sizes of what `load` gives, reading as little as will settle them."""
    with file_opener() as opener:
        return _within_limit(select(settings, opener)).sizes


def load(settings: DataFile) -> xr.Dataset:
    """The training, validation and test functions, at the chosen points."""
    with file_opener() as opener:
        return _within_limit(select(settings, opener)).read()


def from_arrays(arrays: Mapping[str, Shaped[np.ndarray, "..."]], settings: DataFile) -> xr.Dataset:
    """As `load`, with `arrays` in place of files. Their first axis counts functions."""
    catalogue = in_memory(arrays, settings.file.name)
    return _within_limit(select(settings, lambda _: catalogue, Origin.GENERATOR)).read()


@contextmanager
def file_opener() -> Iterator[Opener]:
    """Yield a function that opens each file once, until the block ends."""
    with ExitStack() as stack:
        yield cache(lambda path: stack.enter_context(open_arrays(path)))


def _within_limit(selection: Selection) -> Selection:
    advice = "Lower samples and test_samples, or raise stride or time_stride."
    selection.sizes.require_within_limit(advice)
    return selection

"""MATLAB files. Those before 7.3 give an array only whole, so a process keeps what it loaded."""

import warnings
from contextlib import ExitStack
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.stored import Slices, Stored

_NOT_ARRAYS = {"char", "sparse", "object", "function", "opaque", "unknown"}


def matlab(path: Path, stack: ExitStack) -> Any:
    import h5py

    from widthlab.data.readers.hdf5 import matlab73

    if h5py.is_hdf5(path):
        return matlab73(path, stack)
    status = path.stat()
    return _variables(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4)  # the most files of one problem
def _variables(path: Path, *version: int) -> dict[str, Any]:
    import scipy.io

    @cache
    def whole(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name], simplify_cells=True)[name]

    def read(name: str, shape: tuple[int, ...], index: Slices) -> Shaped[np.ndarray, "..."]:
        return np.reshape(whole(name), shape)[index]

    try:
        variables = {
            name: whole(name) if held in {"struct", "cell"} else Stored(at, partial(read, name, at))
            for name, at, held in scipy.io.whosmat(str(path))
            if held not in _NOT_ARRAYS
        }
    except TypeError:
        # A string, datetime or table has no shape to list, and loads under the name "None".
        with warnings.catch_warnings(action="ignore", category=scipy.io.matlab.MatReadWarning):
            variables = scipy.io.loadmat(path, simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}

"""The arrays in a pickle, read without calling anything that the pickle names.

Even NumPy's own constructors are unsafe with hostile arguments, since a forged dtype turns bytes
into pointers. So the pickle only fills inert records, and the arrays are built from those.
"""

import pickle
from typing import IO, Any

import numpy as np

from widthlab.data.readers.stored import is_numeric


class _Record:
    """Stands in for a NumPy array, dtype or scalar."""

    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.split(".")[0] == "numpy" and name in {
            "_reconstruct",
            "ndarray",
            "dtype",
            "scalar",
        }:
            return _Record
        raise pickle.UnpicklingError(
            f"it holds a pickled {module}.{name}, and loading that could run code. "
            "Save plain NumPy arrays instead"
        )


def unpickled(stream: IO[bytes]) -> Any:
    """Numeric arrays in nested lists and dictionaries."""
    return _built(_ArraysOnly(stream).load())


def _built(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _built(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_built(value) for value in item]
    if not isinstance(item, _Record) or len(item.state) != 5:
        return item
    _, shape, kind, fortran, content = item.state
    dtype = np.dtype(str(kind.arguments[0])).newbyteorder(kind.state[1])
    if dtype.kind == "O":
        # Pickled objects are listed in C order, whatever the array's own order.
        return np.fromiter(_built(content), dtype=object).reshape(shape)
    if not is_numeric(dtype):
        return None
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")

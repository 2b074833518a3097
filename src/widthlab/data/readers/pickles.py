"""The arrays in a pickle, read without calling anything that the pickle names.

Even NumPy's own constructors are unsafe with hostile arguments, since a forged dtype turns bytes
into pointers. So the pickle only fills inert records, and the arrays are built from those.
"""

import pickle
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.stored import Slices, Stored, is_numeric

_NUMPY_NAMES = [
    "numpy.ndarray",
    "numpy.dtype",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ),
]


class _Record:
    """Stands in for a NumPy array, dtype or scalar."""

    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if f"{module}.{name}" in _NUMPY_NAMES:
            return _Record
        raise pickle.UnpicklingError(
            f"it holds a pickled {module}.{name}, and loading that could run code. "
            "Save plain NumPy arrays instead"
        )


def unpickled(stream: IO[bytes]) -> Any:
    """Numeric arrays in nested lists and dictionaries."""
    return _built(_ArraysOnly(stream).load())


def torch_file(path: Path) -> Any:
    """Tensors and NumPy arrays in nested lists, dictionaries and tensor data sets."""
    import torch
    from torch.utils.data import Subset, TensorDataset

    def read(tensor: torch.Tensor, index: Slices) -> Shaped[np.ndarray, "..."]:
        part = tensor[index]
        return (part.float() if part.dtype == torch.bfloat16 else part).numpy(force=True)

    def opened(item: Any) -> Any:
        if isinstance(item, Subset):
            return [part[item.indices] for part in opened(item.dataset)]
        return item.tensors if isinstance(item, TensorDataset) else item

    def stored(item: Any, dims: tuple[str, ...] = ()) -> Any:
        if isinstance(item, Subset | TensorDataset):
            return [stored(part, ("sample", *[""] * (part.ndim - 1))) for part in opened(item)]
        if not isinstance(item, torch.Tensor) or item.layout != torch.strided:
            return item
        tensor = torch.atleast_1d(item.detach())
        return Stored(tuple(tensor.shape), partial(read, tensor), dims)

    allowed: list[Any] = [Subset, TensorDataset, *((_Record, name) for name in _NUMPY_NAMES)]
    # Files from before PyTorch 1.6 are no archives, and cannot be mapped.
    mmap = zipfile.is_zipfile(path)
    try:
        with torch.serialization.safe_globals(allowed):
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged or holds more than tensors and arrays, and loading the rest could run "
            "code. Save a dictionary of plain tensors instead"
        ) from error
    return _built(content, stored)


def _built(item: Any, other: Callable[[Any], Any] = lambda item: item) -> Any:
    if isinstance(item, dict):
        return {key: _built(value, other) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_built(value, other) for value in item]
    if not isinstance(item, _Record):
        return other(item)
    if len(item.state) == 5:
        _, shape, described, fortran, content = item.state
    elif len(item.arguments) == 2:  # a scalar
        shape, fortran, (described, content) = (), False, item.arguments
    else:
        return None
    dtype = np.dtype(str(described.arguments[0])).newbyteorder(described.state[1])
    if dtype.kind == "O":
        # Pickled objects are listed in C order, whatever the array's own order.
        return np.fromiter(_built(content, other), dtype=object).reshape(shape)
    if not is_numeric(dtype):
        return None
    values = np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")
    return values if shape else values.item()

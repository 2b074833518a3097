"""One reader per file format. Each imports its own library, so unused formats cost no time."""

import pickle
import zipfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.pickles import unpickled
from widthlab.data.readers.stored import BLOCK_VALUES, Slices, Stored, is_numeric


def _npy(path: Path, stack: ExitStack) -> Any:
    return _numpy_array(stack.enter_context(path.open("rb")), path.stat().st_size)


def _npz(path: Path, stack: ExitStack) -> Any:
    archive = stack.enter_context(zipfile.ZipFile(path))
    return {
        member.filename.removesuffix(".npy"): _numpy_array(
            stack.enter_context(archive.open(member)), member.file_size
        )
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }


def _numpy_array(stream: IO[bytes], size: int) -> Any:
    """Read in blocks from the stream, which unlike a memory map also serves compressed files."""
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = header(stream)
    if dtype.kind == "O":
        return unpickled(stream)
    if not shape or not is_numeric(dtype):
        return None
    start, stored_shape = stream.tell(), shape[::-1] if fortran else shape
    row_values = prod(stored_shape[1:])
    if start + prod(shape) * dtype.itemsize > size:
        raise EOFError("it is cut short")

    def read(index: Slices) -> Shaped[np.ndarray, "..."]:
        rows = range(stored_shape[0])[index[0]]
        values = np.empty(np.broadcast_to(0, stored_shape)[index].shape, dtype)
        at_once = max(1, BLOCK_VALUES // (row_values * rows.step))
        for first in range(0, len(rows), at_once):
            block = rows[first : first + at_once]
            length = block[-1] + 1 - block[0]
            stream.seek(start + block[0] * row_values * dtype.itemsize)
            raw = stream.read(length * row_values * dtype.itemsize)
            whole = np.frombuffer(raw, dtype).reshape(length, *stored_shape[1:])
            values[first : first + at_once] = whole[:: rows.step, *index[1:]]
        return values

    array = Stored(stored_shape, read)
    return array.transposed() if fortran else array


def _hdf5(path: Path, stack: ExitStack) -> Any:
    from widthlab.data.readers.hdf5 import hdf5

    return hdf5(path, stack)


def _matlab(path: Path, stack: ExitStack) -> Any:
    import h5py

    if h5py.is_hdf5(path):
        from widthlab.data.readers.hdf5 import matlab

        return matlab(path, stack)

    import scipy.io

    @cache
    def whole(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name], simplify_cells=True)[name]

    def read(name: str, shape: tuple[int, ...], index: Slices) -> Shaped[np.ndarray, "..."]:
        return np.reshape(whole(name), shape)[index]

    return {
        name: whole(name) if kind in {"struct", "cell"} else Stored(size, partial(read, name, size))
        for name, size, kind in scipy.io.whosmat(str(path))
        if kind not in {"char", "sparse", "object", "function", "opaque", "unknown"}
    }


def _netcdf(path: Path, stack: ExitStack) -> Any:
    from widthlab.data.readers.hdf5 import netcdf

    return netcdf(path, stack)


def _torch(path: Path, stack: ExitStack) -> Any:
    import torch

    def read(tensor: torch.Tensor, index: Slices) -> Shaped[np.ndarray, "..."]:
        part = tensor.detach()[index]
        return (part.float() if part.dtype == torch.bfloat16 else part).numpy(force=True)

    def arrays(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            usable = item.ndim and item.layout == torch.strided and not item.is_complex()
            return Stored(tuple(item.shape), partial(read, item)) if usable else None
        if isinstance(item, Mapping):
            return {key: arrays(value) for key, value in item.items()}
        return [arrays(value) for value in item] if isinstance(item, list | tuple) else item

    # Files from before PyTorch 1.6 are no archives, and cannot be mapped.
    mmap = zipfile.is_zipfile(path)
    try:
        return arrays(torch.load(path, map_location="cpu", weights_only=True, mmap=mmap))
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged or holds more than tensors, and loading the rest could run code. "
            "Save a dictionary of plain tensors instead"
        ) from error


READERS: dict[str, Callable[[Path, ExitStack], Any]] = {
    ".npz": _npz,
    ".npy": _npy,
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".nc": _netcdf,
    ".nc4": _netcdf,
    ".pt": _torch,
    ".pth": _torch,
}
"""Each gives arrays in nested mappings and lists, and leaves its open handles on the stack."""

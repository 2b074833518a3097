"""One reader per file format. Each imports its own library, so unused formats cost no time."""

import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.conventions import netcdf, zarr_store
from widthlab.data.readers.matlab import matlab
from widthlab.data.readers.pickles import torch_file, unpickled
from widthlab.data.readers.stored import Stored, is_numeric, require_room
from widthlab.data.readers.tables import table


def _npy(path: Path, stack: ExitStack) -> Any:
    return _numpy_array(stack.enter_context(path.open("rb")), path, 0)


def _npz(path: Path, stack: ExitStack) -> Any:
    file = stack.enter_context(path.open("rb"))
    archive = stack.enter_context(zipfile.ZipFile(file))
    arrays = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            stream = stack.enter_context(archive.open(member))
            start = file.tell() if member.compress_type == zipfile.ZIP_STORED else None
            arrays[member.filename.removesuffix(".npy")] = _numpy_array(stream, path, start)
    return arrays


def _numpy_array(stream: IO[bytes], path: Path, start: int | None) -> Any:
    """Mapped from `start` in the file. Without a start it is compressed, and loads at first use."""
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = header(stream)
    if dtype.kind == "O":
        return unpickled(stream)
    if start is not None and shape and 0 not in shape:
        return np.memmap(path, dtype, "r", start + stream.tell(), shape, "F" if fortran else "C")

    @cache
    def whole() -> Shaped[np.ndarray, "..."]:
        require_room(prod(shape) * dtype.itemsize)
        stream.seek(0)
        return npy.read_array(stream)

    return Stored(shape, lambda index: whole()[index]) if shape and is_numeric(dtype) else whole()


def _hdf5(path: Path, stack: ExitStack) -> Any:
    from widthlab.data.readers.hdf5 import hdf5

    return hdf5(path, stack)


READERS: dict[str, Callable[[Path, ExitStack], Any]] = {
    ".npz": _npz,
    ".npy": _npy,
    ".mat": matlab,
    **dict.fromkeys([".h5", ".hdf5"], _hdf5),
    **dict.fromkeys([".nc", ".nc4"], netcdf),
    ".zarr": zarr_store,
    **dict.fromkeys([".pt", ".pth"], lambda path, _: torch_file(path)),
    **dict.fromkeys([".csv", ".tsv", ".txt"], lambda path, _: table(path)),
}
"""Each gives arrays in nested mappings and lists, and leaves its open handles on the stack."""

"""HDF5 files, and MATLAB 7.3 files, which are built on them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.conventions import decoded, netcdf, text
from widthlab.data.readers.stored import Slices, Stored, is_numeric

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


def hdf5(path: Path, stack: ExitStack) -> dict[str, Stored]:
    file = stack.enter_context(h5py.File(path, "r"))
    if "_NCProperties" in file.attrs:  # as xarray saves it, whatever the suffix
        return netcdf(path, stack)
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)  # it follows no links
    return {
        name: decoded(item, item.attrs, tuple(dim.label for dim in item.dims))
        for name, item in items.items()
        if _is_own(item) and is_numeric(item.dtype)
    }


def matlab73(path: Path, stack: ExitStack) -> Any:
    return _matlab_value(stack.enter_context(h5py.File(path, "r")))


def _matlab_value(item: h5py.Group | h5py.Dataset) -> Any:
    """A struct is a group, a cell holds references, and an array has its axes reversed."""
    # MATLAB also keeps objects, sparse indices and an empty array's size as numbers.
    if {"MATLAB_object_decode", "MATLAB_sparse", "MATLAB_empty"} & set(item.attrs):
        return None
    if isinstance(item, h5py.Group):
        links = {name: item.get(name, getlink=True) for name in item if not name.startswith("#")}
        fields = {name: item[name] for name in links if isinstance(links[name], h5py.HardLink)}
        values = {name: _matlab_value(field) for name, field in fields.items()}
        # An array of structs holds, for each field, references without a class.
        if fields and all(
            isinstance(field, h5py.Dataset)
            and isinstance(values[name], list)
            and "MATLAB_class" not in field.attrs
            for name, field in fields.items()
        ):
            rows = zip(*values.values(), strict=True)
            return [dict(zip(values, row, strict=True)) for row in rows]
        return values
    if not _is_own(item):
        return None
    if h5py.check_ref_dtype(item.dtype):
        return [_matlab_value(item.file[reference]) for reference in item[()].ravel()]
    if not text(item.attrs.get("MATLAB_class", "double")).startswith(_MATLAB_NUMBERS):
        return None

    def read(index: Slices) -> Shaped[np.ndarray, "..."]:
        values = item[index]
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    return Stored(item.shape, read).transposed() if item.shape else None


def _is_own(item: Any) -> bool:
    # Values kept in other files would escape the fingerprint that marks results as stale.
    return (
        isinstance(item, h5py.Dataset)
        and item.shape is not None
        and not (item.external or item.is_virtual)
    )

"""HDF5 files, and the two formats that are built on them: MATLAB 7.3 and NetCDF."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
from jaxtyping import Shaped

from widthlab.data.readers.stored import Slices, Stored, is_numeric

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
_DECLARES_GAPS = {"_FillValue", "missing_value", "valid_min", "valid_max", "valid_range"}


def hdf5(path: Path, stack: ExitStack) -> dict[str, Any]:
    file = stack.enter_context(h5py.File(path, "r"))
    if "_NCProperties" in file.attrs:  # as xarray saves it, whatever the suffix
        return netcdf(path, stack)
    return {name: _stored(item) for name, item in _datasets(file).items() if _is_array(item)}


def matlab(path: Path, stack: ExitStack) -> dict[str, Stored]:
    """A struct is a group, a cell holds references, and an array has its axes reversed."""
    file = stack.enter_context(h5py.File(path, "r"))
    items = {name: item for name, item in _datasets(file).items() if not name.startswith("#")}
    for name, cell in list(items.items()):
        if _matlab_class(cell) == "cell" and h5py.check_ref_dtype(cell.dtype):
            references = np.ndenumerate(cell[()].T.squeeze())
            items |= {"/".join(map(str, (name, *at))): file[ref] for at, ref in references}
    return {name: _stored(item).transposed() for name, item in items.items() if _is_matrix(item)}


def netcdf(path: Path, stack: ExitStack) -> dict[str, Any]:
    def read(variable: netCDF4.Variable, index: Slices) -> Shaped[np.ndarray, "..."]:
        # The format gives bytes no default fill value, but the library would mask 255 or -127.
        is_byte = variable.dtype.itemsize == 1
        variable.set_auto_mask(not is_byte or bool(_DECLARES_GAPS & set(variable.ncattrs())))
        values = np.ma.asarray(variable[index])
        return np.where(values.mask, np.nan, values.data) if values.mask.any() else values.data

    def arrays(group: netCDF4.Dataset) -> dict[str, Any]:
        return {
            name: Stored(item.shape, partial(read, item), item.dimensions, _description(vars(item)))
            for name, item in group.variables.items()
            if item.shape and is_numeric(item.datatype)
        } | {name: arrays(child) for name, child in group.groups.items()}

    file = stack.enter_context(netCDF4.Dataset(path))
    # The library reads zeros beyond the end of a classic file.
    if file.data_model.startswith("NETCDF3"):
        size = sum(item.size * item.dtype.itemsize for item in file.variables.values())
        if size > path.stat().st_size:
            raise EOFError("it is cut short")
    return arrays(file)


def _datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)  # it follows no links
    return {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}


def _stored(item: h5py.Dataset) -> Stored:
    dims = tuple(dim.label for dim in item.dims)
    return Stored(item.shape, item.__getitem__, dims, _description(item.attrs))


def _is_array(item: h5py.Dataset) -> bool:
    # Values kept in other files would escape the fingerprint that marks results as stale.
    return bool(item.shape) and is_numeric(item.dtype) and not (item.external or item.is_virtual)


def _is_matrix(item: h5py.Dataset | h5py.Group) -> bool:
    """MATLAB also keeps text, objects, sparse indices and an empty array's size as numbers."""
    return (
        isinstance(item, h5py.Dataset)
        and _is_array(item)
        and _matlab_class(item).startswith(_MATLAB_NUMBERS)
        and not item.attrs.get("MATLAB_empty")
        and "MATLAB_object_decode" not in item.attrs
        and "MATLAB_sparse" not in item.parent.attrs
    )


def _matlab_class(item: h5py.Dataset) -> str:
    return _text(item.attrs.get("MATLAB_class", "double"))


def _description(attrs: Mapping[str, Any]) -> dict[str, str]:
    return {key: _text(attrs[key]) for key in ("units", "long_name") if key in attrs}


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

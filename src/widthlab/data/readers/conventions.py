"""NetCDF and Zarr, and the CF conventions for fill values and packing that HDF5 files share."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Shaped

from widthlab.data.readers.stored import Slices, Stored, is_numeric

_ENCODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_UNWRITTEN = 9.969209968386869e36
"""What NetCDF gives for a float that was never written."""


def decoded(array: Any, attrs: Mapping[str, Any], dims: tuple[str, ...] = ()) -> Stored:
    """An array that slices like NumPy's, unpacked and masked as xarray would."""
    encoding = {key: _single(attrs[key]) for key in _ENCODING if key in attrs}

    def read(index: Slices) -> Shaped[np.ndarray, "..."]:
        values = np.asarray(array[index] if array.shape else [array[()]])
        if encoding:
            flat = xr.Dataset({"values": ("value", values.ravel(), encoding)})
            values = xr.decode_cf(flat)["values"].values.reshape(values.shape)
        return values

    return Stored(array.shape or (1,), read, dims, _description(attrs))


def netcdf(path: Path, stack: ExitStack) -> dict[str, Stored]:
    groups = _groups(path, stack, engine="netcdf4")
    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    # The library reads zeros beyond the end of a classic file.
    stored = [item for item in groups["/"].variables.values() if is_numeric(item.dtype)]
    if classic and sum(item.nbytes for item in stored) > path.stat().st_size:
        raise EOFError("it is cut short")
    return _variables(groups)


def zarr_store(path: Path, stack: ExitStack) -> dict[str, Stored]:
    import zarr

    root = zarr.open(store=path, mode="r", use_consolidated=False)
    members = {"array": root} if isinstance(root, zarr.Array) else dict(root.members(None))
    arrays = {name: item for name, item in members.items() if isinstance(item, zarr.Array)}
    for name, array in arrays.items():
        if any("pickle" in repr(codec).lower() for codec in (*array.filters, *array.compressors)):
            raise ValueError(f"{name} is pickled, and loading that could run code")
    if isinstance(root, zarr.Group) and all(
        "_ARRAY_DIMENSIONS" in array.attrs or getattr(array.metadata, "dimension_names", None)
        for array in arrays.values()
        if array.shape
    ):
        return _variables(_groups(path, stack, engine="zarr", consolidated=False))
    return {name: decoded(at, at.attrs) for name, at in arrays.items() if is_numeric(at.dtype)}


def _groups(path: Path, stack: ExitStack, **options: Any) -> dict[str, xr.Dataset]:
    # Dates stay numbers, and `decoded` does the masking.
    options |= {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
    groups = xr.open_groups(path, cache=False, **options)
    return {name: stack.enter_context(group) for name, group in groups.items()}


def _variables(groups: dict[str, xr.Dataset]) -> dict[str, Stored]:
    arrays = {}
    for place, group in groups.items():
        labels = {
            str(dim): list(map(text, group[dim].values))
            for dim in group.dims
            if group[dim].dtype.kind in "OSUT"
        }
        for name, item in group.variables.items():
            if is_numeric(item.dtype):
                array = decoded(item, item.attrs, tuple(map(str, item.dims)))
                read = partial(_without_unwritten, array.read)
                arrays[f"{place}/{name}".lstrip("/")] = replace(array, read=read, labels=labels)
    return arrays


def _without_unwritten(
    read: Callable[[Slices], Shaped[np.ndarray, "..."]], index: Slices
) -> Shaped[np.ndarray, "..."]:
    values = read(index)
    if values.dtype.kind == "f" and (unwritten := values == np.float32(_UNWRITTEN)).any():
        return np.where(unwritten, np.nan, values)
    return values


def _description(attrs: Mapping[str, Any]) -> dict[str, str]:
    described = {key: text(attrs[key]) for key in ("units", "long_name") if key in attrs}
    # Left in the units, the date would turn the numbers into dates when the data set is opened.
    units, since, date = described.get("units", "").partition(" since ")
    return {"units": units, "long_name": f"time since {date}"} if since else described


def _single(value: Any) -> Any:
    """HDF5 writers store one value as an array of one, and text as bytes."""
    value = np.ravel(value)[0] if np.size(value) == 1 else value
    return text(value) if isinstance(value, bytes) else value


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

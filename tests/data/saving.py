"""Small data sets, and writers that save them as each format's own library does."""

from dataclasses import replace

import h5py
import numpy as np
import scipy.io
import xarray as xr

from widthlab.data.layout import sizes_of
from widthlab.data.readers import describe, load
from widthlab.data.readers.settings import DataFile


def smooth(count, *grid, seed=0):
    """Independent functions, each smooth along every grid axis."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((count, *[4] * len(grid)))
    for size in grid:
        values = np.tensordot(values, np.cos(np.outer(range(4), np.linspace(0, 2, size))), (1, 0))
    return values.astype(np.float32).astype(np.float64)


def _hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def _matlab73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if np.iscomplexobj(array):
                array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
            stored = file.create_dataset(name, data=np.atleast_2d(array).T, compression="gzip")
            stored.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def _netcdf(path, arrays, **options):
    named = {n: ([f"{n}_{axis}" for axis in range(a.ndim)], a) for n, a in arrays.items()}
    xr.Dataset(named).to_netcdf(path, engine="netcdf4", **options)


def _torch(path, arrays, **options):
    import torch

    torch.save(
        {name: torch.tensor(array.copy()) for name, array in arrays.items()}, path, **options
    )


def _torch_of_arrays(path, arrays):
    import torch

    torch.save(arrays, path)


def _zarr(path, arrays):
    import zarr

    zarr.save_group(path, **arrays)


def _pickled(path, arrays):
    np.save(path, arrays)


def _fortran(path, arrays):
    np.savez(path, **{name: np.asfortranarray(array) for name, array in arrays.items()})


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "compressed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "fortran.npz": _fortran,
    "dictionary.npy": _pickled,
    "five.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "seven.mat": _matlab73,
    "plain.h5": _hdf5,
    "UPPER.HDF5": _hdf5,
    "four.nc": _netcdf,
    "classic.nc": lambda path, arrays: _netcdf(path, arrays, format="NETCDF3_64BIT"),
    "plain.zarr": _zarr,
    "archive.pt": _torch,
    "arrays.pt": _torch_of_arrays,
    "legacy.pt": lambda path, arrays: _torch(path, arrays, _use_new_zipfile_serialization=False),
}


def save(folder, name="plain.npz", **arrays):
    folder.mkdir(exist_ok=True)
    WRITERS[name](folder / name, arrays)
    return folder / name


def loaded(file, **keys):
    """The data set, after checking that `describe` foretold its sizes."""
    settings = DataFile(file=file, **{"split": "last"} | keys)
    sizes, data = describe(settings), load(settings)
    assert sizes == replace(sizes_of(data), shared=sizes.shared, coordinates=sizes.coordinates)
    return data


def scattered_rows(count=10, points=6, seed=0):
    """DeepXDE rows, in which the output is the function's first value plus its location's sum."""
    functions = np.repeat(smooth(count, 12, seed=seed), points, axis=0)
    locations = np.random.default_rng(seed).random((len(functions), 2))
    return functions, locations, functions[:, :1] + locations.sum(axis=1, keepdims=True)

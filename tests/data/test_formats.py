import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import torch
import xarray as xr
from data.saving import WRITERS, loaded, save, smooth
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from widthlab.data.readers import describe, formats, open_arrays
from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError

A, U = smooth(20, 12), smooth(20, 7, 12, seed=1)
GRIDS = {"x": np.linspace(-1, 1, 12), "t": np.linspace(0, 3, 7)}
KEYS = {"input": "a", "output": "u", "input_grid": "x", "output_grid": "x", "times": "t"}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (2, 0, 1)])
def test_every_format_and_axis_order_gives_the_same_data(tmp_path, name, order):
    path = save(tmp_path, name, a=A.T if order[0] else A, u=U.transpose(order), **GRIDS)
    data = loaded(path, **KEYS, samples=5, stride=3, time_stride=2)
    rows = [0, 1, 2, 3, 4, 15, 16, 17, 18, 19]
    expected = xr.Dataset(
        {
            "u": (("sample", "x"), A[rows, ::3]),
            "s": (("sample", "t", "x"), U[rows, ::2, ::3]),
            "is_validation": ("sample", np.equal(rows, 15)),
            "is_test": ("sample", np.greater(rows, 15)),
        },
        coords={"x": GRIDS["x"][::3], "t": GRIDS["t"][::2]},
        attrs={"source": name},
    )
    xr.testing.assert_identical(data, expected)


bounds = st.none() | st.integers(-8, 8)
indices = st.integers(-7, 6) | st.builds(slice, bounds, bounds, st.integers(1, 4))


@pytest.mark.parametrize("name", WRITERS)
def test_stored_arrays_slice_like_numpy(tmp_path, monkeypatch, name):
    monkeypatch.setattr(formats, "BLOCK_VALUES", 400)
    with open_arrays(save(tmp_path, name, u=U)) as arrays:

        @given(st.tuples(indices, indices, indices) | st.tuples(st.just(...), indices))
        def check(key):
            assert_array_equal(arrays["u"][key], U[key], strict=True)

        check()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("damage", ["cut", "html", "empty"])
def test_a_damaged_file_is_named(tmp_path, name, damage):
    path = save(tmp_path, name, **GRIDS, a=A, u=U)
    content = {
        "cut": path.read_bytes()[:-3000],
        "html": b"<html>Not found</html>" * 9,
        "empty": b"",
    }
    path.write_bytes(content[damage])
    with pytest.raises(WidthlabError, match=f"Could not read .*{name}"):
        loaded(path, **KEYS)


def test_missing_files_unknown_suffixes_and_wrong_names(tmp_path):
    with pytest.raises(WidthlabError, match="There is no file"):
        loaded(tmp_path / "absent.npz")
    (tmp_path / "table.csv").touch()
    with pytest.raises(WidthlabError, match=r"data files end in \.npz"):
        loaded(tmp_path / "table.csv")
    with pytest.raises(WidthlabError, match=r"named 'f'. It holds a \(20, 12\), u \(20, 7, 12\)"):
        loaded(save(tmp_path, a=A, u=U), input="f", output="u")


def test_names_match_in_another_letter_case_unless_two_do(tmp_path):
    assert_array_equal(loaded(save(tmp_path, a=A, u=2 * A), input="A", output="U").s, 2 * A)
    with pytest.raises(WidthlabError, match="named 'AB'"):
        loaded(save(tmp_path, ab=A, Ab=A, u=A), input="AB", output="u")


@pytest.mark.parametrize("name", ["plain.npz", "five.mat", "plain.h5", "archive.pt"])
def test_complex_values_are_refused(tmp_path, name):
    with pytest.raises(WidthlabError, match="complex numbers"):
        loaded(save(tmp_path, name, input=A, output=A * 1j))


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pt"])
def test_loading_never_runs_a_files_code(tmp_path, name):
    path, marker = tmp_path / name, tmp_path / "ran"
    content = {"input": A, "output": Touches(marker)}
    writers = {".npy": np.save, ".npz": np.savez, ".pt": lambda to, what: torch.save(what, to)}
    writers[path.suffix](path, content)
    with pytest.raises(WidthlabError, match="could run code"):
        loaded(path)
    assert not marker.exists()
    pickle.loads(pickle.dumps(Touches(marker)))
    assert marker.exists()


def test_hdf5_values_kept_in_other_files_are_not_read(tmp_path):
    other = save(tmp_path, "plain.h5", a=A)
    A.tofile(tmp_path / "raw")
    layout = h5py.VirtualLayout(A.shape, A.dtype)
    layout[:] = h5py.VirtualSource(other, "a", A.shape)
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file["group/own"] = A
        file["linked"] = h5py.ExternalLink(other, "a")
        file.create_dataset("raw", A.shape, A.dtype, external=tmp_path / "raw")
        file.create_virtual_dataset("virtual", layout)
    with open_arrays(tmp_path / "links.h5") as arrays:
        assert list(arrays) == ["group/own"]


@pytest.mark.parametrize(
    "path", sorted((Path(scipy.io.__file__).parent / "matlab/tests/data").glob("testhdf5*"))
)
def test_a_hdf5_file_from_matlab_itself_has_its_axes_restored(path):
    with open_arrays(path) as arrays:
        np.testing.assert_allclose(arrays["testdouble"][...], [np.arange(9) * np.pi / 4])


def test_matlab_structs_and_odd_tensors(tmp_path):
    scipy.io.savemat(tmp_path / "s.mat", {"data": {"a": A, "u": 2 * A, "note": "text"}})
    assert_array_equal(loaded(tmp_path / "s.mat", input="data/a", output="data/u").s, 2 * A)
    tensors = torch.tensor(A, requires_grad=True), torch.tensor(A).bfloat16()
    torch.save(tensors, tmp_path / "pair.pt")
    data = loaded(tmp_path / "pair.pt", input=0, output=1)
    assert_array_equal(data.u, A)
    assert_array_equal(data.s, tensors[1].float())


def test_separate_bare_files_with_nan_outside_the_domain(tmp_path):
    masked = np.where(np.arange(12) < 3, np.nan, A)
    np.save(tmp_path / "a.npy", A.astype(">f4"))
    torch.save(torch.tensor(masked), tmp_path / "u.pt")
    data = loaded(tmp_path / "a.npy", output_file=tmp_path / "u.pt")
    assert_array_equal(data.u, A)
    assert_array_equal(data.s, masked)


def test_netcdf_packing_and_unwritten_values(tmp_path):
    with netCDF4.Dataset(tmp_path / "packed.nc", "w") as file:
        dims = file.createDimension("sample", 20), file.createDimension("x", 12)
        packed = file.createVariable("input", "i2", dims)
        packed.scale_factor = 1e-3
        packed[:] = A
        file.createVariable("output", "f4", dims)[:, 1:] = A[:, 1:]
    data = loaded(tmp_path / "packed.nc")
    np.testing.assert_allclose(data.u, A, atol=1e-3)
    assert_array_equal(data.s, np.where(np.arange(12) < 1, np.nan, A))


def _huge_npy(path, shape):
    np.lib.format.open_memmap(path, "w+", np.float32, shape).flush()


def _huge_hdf5(path, shape):
    with h5py.File(path, "w") as file:
        file.create_dataset("u", shape, "f4", chunks=(1, 1, shape[2]))


@pytest.mark.parametrize(("name", "write"), [("huge.npy", _huge_npy), ("huge.h5", _huge_hdf5)])
def test_a_huge_file_is_refused_whole_and_read_in_slices(tmp_path, name, write):
    write(tmp_path / name, (100_000, 16, 1024))
    keys = {"output_axes": "sample t x"}
    with pytest.raises(WidthlabError, match=r"limit is 1,073,741,824\. Lower samples"):
        describe(DataFile(file=tmp_path / name, **keys))
    tracemalloc.start()
    data = loaded(
        tmp_path / name, **keys, samples=10, test_samples=5, validation_samples=0, stride=8
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.s.shape == (15, 15, 128)
    assert peak < 20e6


def test_importing_loads_no_format_library():
    code = (
        "import sys, widthlab.data.readers; print({'torch', 'h5py', 'scipy.io'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_netcdf_reads_as_xarray_does_under_either_suffix(tmp_path, name):
    picture = np.random.default_rng(0).choice([0, 7, 255], A.shape).astype(np.uint8)
    saved = xr.Dataset(
        {"input": (("x", "sample"), picture.T), "output": (("x", "sample"), A.T.copy())},
        {"x": GRIDS["x"]},
    )
    saved.output[0, 0] = np.nan
    packing = {"output": {"dtype": "i1", "scale_factor": 0.1, "_FillValue": -128}}
    saved.to_netcdf(tmp_path / name, engine="netcdf4", encoding=packing)
    data, theirs = loaded(tmp_path / name), xr.load_dataset(tmp_path / name, engine="netcdf4")
    assert_array_equal(data.u, picture)
    np.testing.assert_allclose(data.s, theirs.output.T, rtol=1e-6)
    assert_array_equal(data.x, GRIDS["x"])


def test_matlab_7_3_lists_what_matlab_5_does(tmp_path):
    cell = np.empty(2, object)
    cell[:] = A, GRIDS["x"][:, None]
    scipy.io.savemat(tmp_path / "five.mat", {"X": cell, "y": 2 * A})
    with h5py.File(save(tmp_path, "seven.mat", y=2 * A), "r+") as file:

        def stored(name, data, kind, **attrs):
            item = file.create_dataset(name, data=data)
            item.attrs.update(attrs, MATLAB_class=np.bytes_(kind))
            return item

        parts = [[stored(f"#refs#/{n}", part.T, "double").ref] for n, part in enumerate(cell)]
        stored("X", np.array(parts, h5py.ref_dtype), "cell")
        stored("empty", np.array([0, 10], "u8"), "double", MATLAB_empty=1)
        stored("text", np.ones((5, 1), "u2"), "char")
        stored("table", np.ones((1, 6), "u4"), "table", MATLAB_object_decode=3)
        file["sparse/jc"] = np.arange(9)
        file["sparse"].attrs["MATLAB_sparse"] = 8
    five, seven = (loaded(tmp_path / f"{n}.mat", input="X", output="y") for n in ("five", "seven"))
    xr.testing.assert_equal(seven, five)
    assert_array_equal(seven.u, A)
    with open_arrays(tmp_path / "seven.mat") as arrays:
        assert sorted(arrays) == ["X/0", "X/1", "y"]

import pickle
import struct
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
import zarr
from data.saving import WRITERS, loaded, save, smooth
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from widthlab import store
from widthlab.data.layout import channel_names
from widthlab.data.readers import describe, open_arrays
from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError

A, U = smooth(20, 12), smooth(20, 7, 12, seed=1)
GRIDS = {"x": np.linspace(-1, 1, 12), "t": np.linspace(0, 3, 7)}
KEYS = {"input": "a", "output": "u", "input_grid": "x", "output_grid": "x", "times": "t"}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_chosen_functions_and_points(tmp_path, name):
    path = save(tmp_path, name, a=A.T, u=U.transpose(2, 0, 1), **GRIDS)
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
    )
    xr.testing.assert_equal(data, expected)
    assert data.source == name


bounds = st.none() | st.integers(-8, 8)
indices = st.integers(-7, 6) | st.builds(slice, bounds, bounds, st.integers(1, 4))


@pytest.mark.parametrize("name", WRITERS)
def test_stored_arrays_slice_like_numpy(tmp_path, name):
    with open_arrays(save(tmp_path, name, u=U)) as arrays:

        @given(st.tuples(indices, indices, indices) | st.tuples(st.just(...), indices))
        def check(key):
            assert_array_equal(arrays["u"][key], U[key], strict=True)

        check()


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "plain.zarr"])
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
    (tmp_path / "table.xlsx").touch()
    with pytest.raises(WidthlabError, match=r"data files end in \.npz"):
        loaded(tmp_path / "table.xlsx")
    with pytest.raises(WidthlabError, match=r"named 'f'. It holds a \(20, 12\), u \(20, 7, 12\)"):
        loaded(save(tmp_path, a=A, u=U), input="f", output="u")


def test_names_match_in_another_letter_case_unless_two_do(tmp_path):
    assert_array_equal(loaded(save(tmp_path, a=A, u=2 * A), input="A", output="U").s, 2 * A)
    with pytest.raises(WidthlabError, match="named 'AB'"):
        loaded(save(tmp_path, ab=A, Ab=A, u=A), input="AB", output="u")


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".nc")])
def test_complex_values_are_two_channels(tmp_path, name):
    data = loaded(save(tmp_path, name, input=A, output=A + 2j * A))
    assert_array_equal(data.s, np.stack([A, 2 * A], axis=-1))
    assert channel_names(data.s) == ["real", "imaginary"]


@pytest.mark.parametrize("name", WRITERS)
def test_double_precision_is_kept(tmp_path, name):
    data = loaded(save(tmp_path, name, input=A.astype("f4"), output=6.371e6 + A))
    assert_array_equal(data.s.values, 6.371e6 + A, strict=True)
    assert_array_equal(data.u, A)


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
    libraries = {"torch", "h5py", "scipy.io", "zarr"}
    code = f"import sys, widthlab.data.readers; print({libraries} & set(sys.modules))"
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


@pytest.mark.parametrize(
    "attrs",
    [
        {"_FillValue": -9999},
        {"missing_value": np.array([-9999], "i2")},
        {"_FillValue": -9999, "scale_factor": 0.001, "add_offset": np.array([300.0])},
    ],
)
def test_hdf5_fill_values_and_packing(tmp_path, attrs):
    packed = np.where(np.arange(12) > 9, -9999, 1000 * A).astype("i2")
    with h5py.File(save(tmp_path, "plain.h5", input=A, output=packed), "r+") as file:
        file["output"].attrs.update(attrs)
    right = packed * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0)
    right = np.where(packed == -9999, np.nan, right)
    np.testing.assert_allclose(loaded(tmp_path / "plain.h5").s, right, rtol=1e-12)


def test_netcdf_integers_have_no_fill_value_unless_declared(tmp_path):
    counts = np.random.default_rng(0).choice([0, 7, 65535], A.shape).astype(np.uint16)
    assert_array_equal(loaded(save(tmp_path, "four.nc", input=counts, output=A)).u, counts)


@pytest.mark.parametrize("name", ["a.nc", "a.npz"])
def test_dates_are_numbers_that_stay_numbers(tmp_path, name):
    dates = np.datetime64("2020-01-01") + np.arange(7) * np.timedelta64(6, "h")
    arrays = {"input": (("sample", "x"), A), "output": (("sample", "time", "x"), U)}
    xr.Dataset(arrays, {"time": dates}).to_netcdf(tmp_path / "a.nc")
    np.savez(tmp_path / "a.npz", input=A, output=U, times=dates)
    store.write(loaded(tmp_path / name), tmp_path / "data.nc", "data")
    times = store.read(tmp_path / "data.nc", "data").t
    assert_array_equal(times, np.arange(7) * {"hours": 6.0, "s": 21_600.0}[times.units])


@pytest.mark.filterwarnings("ignore:.*(Zarr V3|onsolidated)")
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_from_xarray_keeps_names_coordinates_and_gaps(tmp_path, version):
    fields = np.stack([A, np.where(A > 2, np.nan, A.round())])
    saved = xr.Dataset(
        {"input": (("sample", "x"), A), "output": (("variable", "sample", "x"), fields)},
        {"x": GRIDS["x"], "variable": ["p", "T"]},
    )
    encoding = {"output": {"_FillValue": -9999.0}}
    saved.to_zarr(tmp_path / "a.zarr", zarr_format=version, encoding=encoding)
    data = loaded(tmp_path / "a.zarr")
    assert_array_equal(data.s, np.moveaxis(fields, 0, -1))
    assert_array_equal(data.x, GRIDS["x"])
    assert channel_names(data.s) == ["p", "T"]


def test_a_zarr_store_never_runs_its_code(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    array = group.create_array("x", shape=(3,), dtype=str, compressors={"id": "pickle"})
    array.attrs["_ARRAY_DIMENSIONS"] = ["x"]
    (tmp_path / "a.zarr/x/0").write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    with pytest.raises(WidthlabError, match="could run code"):
        loaded(tmp_path / "a.zarr")
    assert not (tmp_path / "ran").exists()


def test_tensor_data_sets(tmp_path):
    whole = torch.utils.data.TensorDataset(torch.tensor(A), torch.tensor(2 * A))
    part = torch.utils.data.Subset(whole, [7, 3, 9, 1, 0])
    for name, saved, rows in (("whole.pt", whole, range(20)), ("part.pt", part, part.indices)):
        torch.save(saved, tmp_path / name)
        data = loaded(tmp_path / name, input=0, output=1)
        assert_array_equal(data.u, A[rows])
        assert_array_equal(data.s, 2 * A[rows])


def _groups(path):
    with h5py.File(path, "w") as file:
        for n, row in enumerate(A):
            file.update({f"case_{n}/a": row, f"case_{n}/u": 2 * row})


def _struct_array(path):
    cases = np.array([(row, 2 * row) for row in A], [("a", object), ("u", object)])
    scipy.io.savemat(path, {"case": cases})


def _struct_array_73(path):
    with h5py.File(save(path.parent, "seven.mat"), "r+") as file:
        for field, rows in (("a", A), ("u", 2 * A)):
            file.update({f"#refs#/{field}{n}": row[:, None] for n, row in enumerate(rows)})
            references = [[file[f"#refs#/{field}{n}"].ref] for n in range(20)]
            file[f"case/{field}"] = np.array(references, h5py.ref_dtype)


@pytest.mark.parametrize(
    ("name", "write", "arrays"),
    [
        ("a.h5", _groups, "case_*/a case_*/u"),
        ("a.mat", _struct_array, "case/*/a case/*/u"),
        ("seven.mat", _struct_array_73, "case/*/a case/*/u"),
        ("a.pt", lambda to: torch.save([(at, 2 * at) for at in torch.tensor(A)], to), "*/0 */1"),
        ("a.pt", lambda to: torch.save([{"a": at, "u": 2 * at} for at in A], to), "*/a */u"),
        ("a.pt", lambda to: torch.save({"a": list(A), "u": list(2 * A)}, to), "a/* u/*"),
    ],
)
def test_an_entry_for_each_function(tmp_path, name, write, arrays):
    write(tmp_path / name)
    with open_arrays(tmp_path / name) as listed:
        assert list(listed.shapes) == arrays.split()
    data = loaded(tmp_path / name, **dict(zip(("input", "output"), arrays.split(), strict=True)))
    assert_array_equal(data.u, A)
    assert_array_equal(data.s, 2 * A)


def test_entries_are_never_paired_across_a_gap_or_stacked_across_meshes(tmp_path):
    _groups(tmp_path / "a.h5")
    keys = {"input": "case_*/a", "output": "case_*/u"}
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        del file["case_3/a"], file["case_11/u"]
    with pytest.raises(WidthlabError, match="input 4 stands beside output 3"):
        loaded(tmp_path / "a.h5", **keys)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["case_3/a"] = A[3, 1:]
    with pytest.raises(WidthlabError, match=r"case_3/a \(11,\) in a.h5 differ in shape"):
        loaded(tmp_path / "a.h5", **keys)


def _matlab_object(name, of_class):
    """A string, datetime or table as MATLAB 7 stores it: three names and an array of handles."""

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    def flags(code):
        return element(6, struct.pack("<II", code, 0))

    handles = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"")
    handles += element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    names = b"".join(element(1, text.encode()) for text in (name, "MCOS", of_class))
    return element(14, flags(17) + names + element(14, handles))


@pytest.mark.parametrize("objects", [[], ["string"], ["string", "datetime", "table"]])
def test_a_matlab_array_loads_once_whatever_objects_lie_beside_it(tmp_path, monkeypatch, objects):
    path = save(tmp_path, "five.mat", input=A, output=2 * A)
    with path.open("ab") as file:
        file.writelines(_matlab_object(f"my_{name}", name) for name in objects)
    loads, real = [], scipy.io.loadmat

    def counting(*arguments, **options):
        content = real(*arguments, **options)
        loads.extend({"input", "output"} & set(content))
        return content

    monkeypatch.setattr(scipy.io, "loadmat", counting)
    assert_array_equal(loaded(path).s, 2 * A)
    assert_array_equal(loaded(path, stride=2).u, A[:, ::2])
    assert sorted(loads) == ["input", "output"]
    assert_array_equal(loaded(save(tmp_path, "five.mat", input=A, output=3 * A)).s, 3 * A)

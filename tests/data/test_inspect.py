import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr
import yaml
from data.saving import loaded, save, scattered_rows, smooth
from numpy.testing import assert_allclose, assert_array_equal

from widthlab.cli.inspect import inspect
from widthlab.data.checks import checked
from widthlab.data.readers import describe
from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError

X, T = np.linspace(0, 2, 9), np.linspace(0, 5, 7)
LINE, SQUARE, PATHS = smooth(20, 9), smooth(20, 9, 9), smooth(20, 7, 9)
MESH = dict(zip("XY", np.meshgrid(X, X), strict=True))


def proposed(*paths):
    """The models, the problem's keys and the data of the printed study."""
    config = yaml.safe_load(inspect(list(paths)))
    study = config["studies"][config["study"]]
    (keys,) = study["problems"].values()
    return study["models"], keys, loaded(**keys)


@pytest.mark.parametrize(
    ("name", "shape", "tested"),
    [
        ("laplace.mat", (100, 100), 20),
        ("antiderivative_aligned_train.npz", (1150, 100), 1000),
        ("darcy_train_16.pt", (1050, 16, 16), 50),
        ("burgers_train_16.pt", (800, 17, 16), 160),
    ],
)
def test_real_files(shared_data, name, shape, tested):
    models, keys, data = proposed(shared_data / name)
    assert models == ["don", "fno"]
    assert "input_axes" not in keys
    assert (data.s.shape, data.is_test.sum(), checked(data).checks) == (shape, tested, "[]")


def test_real_values_are_those_of_the_files_own_libraries(shared_data):
    stored = scipy.io.loadmat(shared_data / "laplace.mat")
    data = loaded(
        shared_data / "laplace.mat", input="F", output="U", input_grid="Y", output_grid="X"
    )
    assert_allclose(data.s, stored["U"].T, rtol=1e-7)
    assert_array_equal(data.x, stored["Y"][:, 0])
    path = shared_data / "antiderivative_aligned_train.npz"
    functions, grid = np.load(path, allow_pickle=True)["X"]
    data = loaded(path, input="X", output="y")
    assert_allclose(data.u, functions, rtol=1e-7)
    assert_array_equal(data.x, grid[:, 0])


def test_a_single_solution_is_no_operator_data_set(shared_data):
    with pytest.raises(WidthlabError, match=r"no operator data set.*usol \(256, 100\)"):
        inspect([shared_data / "burgers_shock.mat"])


def both(**keys):
    return {f"{side}_{key}": value for key, value in keys.items() for side in ("input", "output")}


@pytest.mark.parametrize(
    ("arrays", "names", "keys"),
    [
        ({"u": PATHS, "a": LINE, "x": X, "t": T}, "a u", both(grid="x") | {"times": "t"}),
        ({"f": LINE, "u": LINE, "t": X}, "f u", both(grid="t")),
        ({"a": SQUARE, "u": smooth(20, 9, 9, 7), "t": T}, "a u", {"times": "t"}),
        ({**MESH, "k": SQUARE, "p": SQUARE}, "k p", both(grid=["X", "Y"])),
        ({"a": SQUARE, "u": SQUARE, "x": X}, "a u", both(grid=["x", "x"])),
        ({"a": LINE.T, "u": LINE.T}, "a u", both(axes=["x", "sample"])),
        (
            {"x_test": LINE[:5], "y_test": LINE[:5], "x_train": LINE, "y_train": LINE},
            "x_train y_train",
            {"test_input": "x_test", "test_output": "y_test"},
        ),
        (
            {"tensor": PATHS[:, :6], "x-coordinate": X, "t-coordinate": T},
            "tensor tensor",
            both(grid="x-coordinate") | {"times": "t-coordinate"},
        ),
        ({"a": smooth(3000, 300), "u": smooth(3000, 300)}, "a u", {"samples": 2000, "stride": 2}),
    ],
)
def test_usual_layouts(tmp_path, arrays, names, keys):
    path = save(tmp_path, **arrays)
    source, target = names.split()
    assert proposed(path)[1] == {"file": str(path), "input": source, "output": target, **keys}


def test_a_file_past_the_limit_gets_a_study_within_it(tmp_path):
    with h5py.File(tmp_path / "flow.h5", "w") as file:
        file.create_dataset("flow", (10_000, 100, 512, 512, 3), "f4", chunks=(1, 1, 64, 64, 3))
    (study,) = yaml.safe_load(inspect([tmp_path / "flow.h5"]))["studies"].values()
    sizes = describe(DataFile(**study["problems"]["flow_data"]))
    assert (sizes.input_grid, sizes.output_channels, sizes.times) == ((64, 64), 3, 24)
    assert sizes.values < 2**26


def test_scattered_rows_with_a_sibling_test_file(tmp_path):
    for part, seed in (("train", 0), ("test", 1)):
        functions, locations, values = scattered_rows(seed=seed)
        arrays = {f"X_{part}0": functions, f"X_{part}1": locations, f"y_{part}": values}
        np.savez(tmp_path / f"{part}.npz", **arrays)
    models, _, data = proposed(tmp_path / "train.npz")
    assert (models, data.is_test.sum(), data.location.shape) == (["don"], 10, (20, 6, 2))


def test_separate_files_with_awkward_names(tmp_path):
    paths = [tmp_path / "yes: #1 [ü]\n.npy", tmp_path / "latest 'u'.npy"]
    np.save(paths[0], LINE)
    np.save(paths[1], 2 * LINE)
    assert_array_equal(proposed(*paths)[2].s, 2 * LINE)


def test_netcdf_needs_only_the_names(tmp_path):
    arrays = {"u": (("sample", "t", "x"), PATHS), "a": (("sample", "x"), LINE)}
    xr.Dataset(arrays, coords={"x": X, "t": T}).to_netcdf(tmp_path / "d.nc")
    _, keys, data = proposed(tmp_path / "d.nc")
    assert list(keys) == ["file", "input", "output"]
    assert_array_equal(data.t, T)


def test_doubts_are_printed_and_a_misfitting_test_file_is_not_hidden(tmp_path):
    text = inspect([save(tmp_path, p=LINE, q=LINE, x=T)])
    assert "confirm input and output" in text
    assert "not used as such: x." in text
    np.savez(tmp_path / "train.npz", a=LINE, u=LINE, x=X)
    np.savez(tmp_path / "test.npz", a=LINE, u=LINE, x=2 * X)
    with pytest.raises(WidthlabError, match="on another grid"):
        inspect([tmp_path / "train.npz"])

import shlex

import numpy as np
import pytest
import scipy.io
import torch
import xarray as xr
import yaml
from data.saving import loaded, save, scattered_rows, smooth
from numpy.testing import assert_allclose, assert_array_equal
from studies import Study

from widthlab import store
from widthlab.cli.inspect import inspect
from widthlab.cli.main import main
from widthlab.data.layout import channel_names
from widthlab.errors import WidthlabError

X, T = np.linspace(0, 2, 9), np.linspace(0, 5, 7)
LINE, SQUARE, PATHS = smooth(20, 9), smooth(20, 9, 9), smooth(20, 7, 9)
FLOWS = smooth(20, 9, 9, 9)
MESH = dict(zip("XY", np.meshgrid(X, X), strict=True))
NODES = np.random.default_rng(0).random((9, 2))
SPACE = {"x-coordinate": X, "y-coordinate": X + 1}


def proposed(*paths, entries=()):
    """The printed study, its problem's keys and its data."""
    config = yaml.safe_load(inspect(list(paths), entries))
    study = config["studies"][config["study"]]
    (keys,) = study["problems"].values()
    return study, keys, loaded(**keys)


def answers(*paths):
    """The data of each candidate in the question, passed back as it is printed."""
    with pytest.raises(WidthlabError, match="--set") as error:
        inspect(list(paths))
    lines = [line for line in str(error.value).splitlines() if line.lstrip().startswith("--set")]
    assert lines
    return [proposed(*paths, entries=shlex.split(line)[1::2])[2] for line in lines]


def offers(candidates, u, s):
    return any(np.array_equal(data.u, u) and np.array_equal(data.s, s) for data in candidates)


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
    study, keys, data = proposed(shared_data / name)
    assert study["models"] == ["don", "fno"]
    assert "input_axes" not in keys
    assert (data.s.shape, data.is_test.sum()) == (shape, tested)


def test_real_values_are_those_of_the_files_own_libraries(shared_data):
    stored = scipy.io.loadmat(shared_data / "laplace.mat")
    data = proposed(shared_data / "laplace.mat")[2]
    assert_array_equal(data.s, stored["U"].T)
    assert_array_equal(data.x, stored["Y"][:, 0])
    path = shared_data / "antiderivative_aligned_train.npz"
    functions, grid = np.load(path, allow_pickle=True)["X"]
    data = loaded(path, input="X", output="y")
    assert_allclose(data.u, functions, rtol=1e-7)
    assert_array_equal(data.x, grid[:, 0])


def test_a_single_solution_is_no_operator_data_set(tmp_path):
    with pytest.raises(WidthlabError, match=r"no operator data set.*usol \(9, 7\)"):
        inspect([save(tmp_path, x=X, t=T, usol=PATHS[0].T)])


def both(**keys):
    return {f"{side}_{key}": value for key, value in keys.items() for side in ("input", "output")}


@pytest.mark.parametrize(
    ("arrays", "names", "keys"),
    [
        ({"u": PATHS, "a": LINE, "x": X, "t": T}, "a u", both(grid="x") | {"times": "t"}),
        ({"f": LINE, "u": LINE, "t": X}, "f u", both(grid="t")),
        ({"x": X, "shape": LINE, "force": LINE}, "force shape", both(grid="x")),
        ({"a": SQUARE, "u": smooth(20, 9, 9, 7), "t": T}, "a u", {"times": "t"}),
        ({"a": LINE, "a_smooth": LINE, "u": LINE, "seed": np.arange(20)}, "a u", {}),
        ({"coeff": SQUARE, "Kcoeff": SQUARE, "sol": SQUARE}, "coeff sol", {}),
        ({**MESH, "f": SQUARE, "u": SQUARE}, "f u", both(grid=["X", "Y"])),
        ({"a": SQUARE, "u": SQUARE, "x": X}, "a u", both(grid=["x", "x"])),
        ({"mu": LINE[:, :2], "u": LINE, "x": X}, "mu u", {"output_grid": "x"}),
        (
            {
                "x_testing": LINE[:5] + 1,
                "y_testing": LINE[:5],
                "x_training": LINE,
                "y_training": LINE,
            },
            "x_training y_training",
            {"test_input": "x_testing", "test_output": "y_testing"},
        ),
        ({"a": smooth(3000, 300), "u": smooth(3000, 300)}, "a u", {"samples": 2000, "stride": 2}),
        ({"a": smooth(20, 600), "u": smooth(20, 60)}, "a u", {}),
    ],
)
def test_usual_names_settle_a_file(tmp_path, arrays, names, keys):
    path = save(tmp_path, **arrays)
    source, target = names.split()
    assert proposed(path)[1] == {"file": str(path), "input": source, "output": target, **keys}


def test_pdebench_tensor(tmp_path):
    grids = {"x-coordinate": X, "t-coordinate": np.arange(10.0)}
    data = proposed(save(tmp_path, "plain.h5", tensor=SQUARE, **grids))[2]
    assert offers([data], SQUARE[:, 0], SQUARE[:, 1:])
    assert_array_equal(data.t, np.arange(1, 9))


def test_pdebench_darcy(tmp_path):
    data = proposed(save(tmp_path, "plain.h5", nu=SQUARE, tensor=2 * SQUARE[:, None], **SPACE))[2]
    assert offers([data], SQUARE, 2 * SQUARE)
    assert_array_equal(data.y, X + 1)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pdebench_fields_are_channels_and_the_task_is_asked(tmp_path, axes):
    flow = smooth(20, *[5] * (1 + axes))
    fields = {"Vx": 2 * flow, "Vy": 3 * flow, "pressure": 100 + flow}
    grids = {f"{axis}-coordinate": X[:5] for axis in "xyz"[:axes]} | {"t-coordinate": T[:6]}
    later, last = answers(save(tmp_path, "plain.h5", **fields, **grids))
    assert channel_names(later.s) == ["pressure", "Vx", "Vy"]
    states = np.stack([100 + flow, 2 * flow, 3 * flow], axis=-1)
    assert offers([later], states[:, 0], states[:, 1:])
    assert offers([last], states[:, 0], states[:, -1])


def test_pdebench_groups_are_trajectories(tmp_path):
    arrays = {}
    for n, flow in enumerate(FLOWS):
        arrays |= {f"{n:04}/data": flow[..., None]} | {f"{n:04}/grid/{at}": X for at in "xyt"}
    data = proposed(save(tmp_path, "plain.h5", **arrays))[2]
    assert offers([data], FLOWS[:, 0], FLOWS[:, 1:])


def test_the_well_is_offered_from_its_first_state(tmp_path):
    velocity = np.stack([2 * FLOWS, 3 * FLOWS], axis=-1)
    arrays = {f"dimensions/{axis}": X for axis in ("time", "x", "y")}
    arrays |= {"t0_fields/density": FLOWS, "t1_fields/velocity": velocity}
    states = np.stack([FLOWS, 2 * FLOWS, 3 * FLOWS], axis=-1)
    (data,) = answers(save(tmp_path, "plain.h5", **arrays))
    assert offers([data], states[:, 0], states[:, 1:])


def test_pairs_in_groups_lists_and_data_sets(tmp_path):
    arrays = {f"{n:04}/input": row for n, row in enumerate(LINE)}
    arrays |= {f"{n:04}/output": 2 * row for n, row in enumerate(LINE)}
    tensors = torch.tensor(LINE), torch.tensor(2 * LINE)
    torch.save(list(zip(*tensors, strict=True)), tmp_path / "pairs.pt")
    torch.save(torch.utils.data.TensorDataset(*tensors), tmp_path / "set.pt")
    for path in (save(tmp_path, "plain.h5", **arrays), tmp_path / "pairs.pt", tmp_path / "set.pt"):
        assert offers([proposed(path)[2]], LINE, 2 * LINE)


def test_a_cube_is_a_grid_of_three_axes(tmp_path):
    study, _, data = proposed(save(tmp_path, input=FLOWS, output=2 * FLOWS))
    assert (data.s.dims, study["models"]) == (("sample", "x", "y", "z"), ["don", "fno"])


TURNED = SQUARE.swapaxes(1, 2)
FIELDS = np.stack([FLOWS, 2 * FLOWS], axis=-1)


@pytest.mark.parametrize(
    ("arrays", "u", "s"),
    [
        ({"a": SQUARE, "u": np.moveaxis(FLOWS, 1, -1), "t": X}, SQUARE, FLOWS),
        ({"a": TURNED, "u": 2 * TURNED, "x": X, "y": X}, SQUARE, 2 * SQUARE),
        ({"a": TURNED, "u": 2 * TURNED, "x": X, "y": 2 * X}, SQUARE, 2 * SQUARE),
        ({"a": LINE.T, "u": 2 * LINE.T}, LINE, 2 * LINE),
        ({"p": 2 * LINE, "q": LINE}, LINE, 2 * LINE),
        ({"f": LINE, "u": LINE, "v": 2 * LINE}, LINE, np.stack([LINE, 2 * LINE], axis=-1)),
        ({"f": LINE, "u": 2 * LINE, "viscosity": LINE[:, 0]}, LINE, 2 * LINE),
        ({"a": LINE, "u": 2 * LINE, "x": T}, LINE, 2 * LINE),
        ({"a": LINE, "u": 2 * LINE, "r": -X}, LINE[:, ::-1], 2 * LINE[:, ::-1]),
        ({"Re": LINE[:, 0], "Ma": LINE[:, 1], "p": LINE}, LINE[:, None, :2], LINE),
        ({"x": LINE[:, :1], "y": LINE}, LINE[:, :1], LINE),
        ({"h": PATHS}, PATHS[:, 0], PATHS[:, 1:]),
        ({"u": FLOWS, "v": 2 * FLOWS, "t": X}, FIELDS[:, 0], FIELDS[:, 1:]),
    ],
)
def test_an_open_reading_is_asked_and_the_right_one_is_offered(tmp_path, arrays, u, s):
    assert offers(answers(save(tmp_path, **arrays)), u, s)


def test_a_first_row_that_may_be_the_grid_is_asked_about(tmp_path):
    paths = tmp_path / "a.csv", tmp_path / "b.csv"
    for path, rows in zip(paths, (LINE, 2 * LINE), strict=True):
        np.savetxt(path, [X, *rows], delimiter=",")
    apart, whole = answers(*paths)
    assert offers([apart], LINE, 2 * LINE)
    assert_array_equal(apart.x, X)
    assert whole.sizes["sample"] == 21


@pytest.mark.parametrize("grid", [{"nodes": NODES}, {"x": NODES[:, 0], "y": NODES[:, 1]}])
def test_a_fixed_mesh_is_scattered_points_for_the_don(tmp_path, grid):
    study, _, data = proposed(save(tmp_path, f=LINE, u=2 * LINE, **grid))
    assert_array_equal(data.location[0], NODES)
    assert study["models"] == ["don"]


def test_inputs_on_a_mesh_are_no_grid_for_the_fno(tmp_path):
    study, keys, _ = proposed(save(tmp_path, sensors=NODES, f=LINE, u=PATHS[..., 0], x=T))
    assert (study["models"], keys["input_grid"]) == (["don"], "sensors")


MOVING = np.random.default_rng(0).random((2, 9, 20))


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": MOVING[0], "y": MOVING[1], "mu": LINE[:, :2], "u": LINE.T},
        {"nodes": MOVING.T, "f": LINE, "u": LINE},
        {"nodes": NODES, "a": LINE, "u": PATHS},
        {"X": MESH["X"] + MESH["Y"], "Y": MESH["X"] - MESH["Y"], "a": SQUARE, "u": SQUARE},
        {"x": MOVING[0], "y": MOVING[1], "u": LINE.T},
    ],
)
def test_meshes_that_cannot_be_read_get_no_study(tmp_path, arrays):
    with pytest.raises(WidthlabError, match=r"not (yet read trajectories on a mesh|read yet)"):
        inspect([save(tmp_path, **arrays)])


def test_batches_fit_what_the_checks_leave(tmp_path):
    u = smooth(40, 9)
    s = np.where(np.arange(40)[:, None] % 4, 2 * u, np.nan)
    assert 15 < proposed(save(tmp_path, input=u, output=s))[0]["batch_size"] < 29


def test_a_file_past_the_limit_gets_a_study_within_it(tmp_path, monkeypatch):
    monkeypatch.setattr("widthlab.data.layout.MAX_VALUES", 2**20)
    monkeypatch.setattr("widthlab.cli.inspect.MOST_VALUES", 2**17)
    tensor = np.random.default_rng(0).random((60, 64, 512), "f4")
    grids = {"x-coordinate": np.arange(512), "t-coordinate": np.arange(65)}
    data = proposed(save(tmp_path, "plain.h5", tensor=tensor, **grids))[2]
    assert (data.sizes["t"], data.sizes["x"]) == (31, 256)
    assert data.s.size < 1.1 * 2**17


def test_scattered_rows_train_for_as_many_epochs_as_functions(tmp_path):
    for part, seed in (("train", 0), ("test", 1)):
        functions, locations, values = scattered_rows(count=60, points=200, seed=seed)
        arrays = {f"X_{part}0": functions, f"X_{part}1": locations, f"y_{part}": values}
        np.savez(tmp_path / f"{part}.npz", **arrays)
    study, _, data = proposed(tmp_path / "train.npz")
    assert (study["models"], data.is_test.sum(), data.s.shape) == (["don"], 60, (120, 200))
    assert study["steps"] * study["batch_size"] >= 1000 * 32 * 200


@pytest.mark.parametrize(
    "names",
    [
        "flow_training.npz flow_testing.npz",
        "Training.npz Test.npz",
        "train/flow.npz test/flow.npz",
    ],
)
def test_a_test_file_nearby_is_found(tmp_path, names):
    paths = [tmp_path / name for name in names.split()]
    for seed, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        np.savez(path, a=smooth(20, 9, seed=seed), u=smooth(20, 9, seed=seed))
    assert proposed(paths[0])[1]["test_file"] == str(paths[1])


def test_a_misfitting_test_file_is_not_hidden(tmp_path):
    np.savez(tmp_path / "train.npz", a=LINE, u=LINE, x=X)
    np.savez(tmp_path / "test.npz", a=LINE, u=LINE, x=2 * X)
    with pytest.raises(WidthlabError, match="on another grid"):
        inspect([tmp_path / "train.npz"])


@pytest.mark.parametrize("names", [("yes: #1 [ü]\n", "latest 'u'"), ("outputs", "inputs")])
def test_separate_files_come_in_order_unless_their_names_deny_it(tmp_path, names):
    paths = [tmp_path / f"{name}.npy" for name in names]
    np.save(paths[0], LINE)
    np.save(paths[1], 2 * LINE)
    if names[0] == "outputs":
        turned, given = answers(*paths)
        assert offers([turned], 2 * LINE, LINE)
    else:
        given = proposed(*paths)[2]
    assert offers([given], LINE, 2 * LINE)


def test_netcdf_needs_only_the_names(tmp_path):
    arrays = {"u": (("sample", "t", "x"), PATHS), "a": (("sample", "x"), LINE)}
    xr.Dataset(arrays, coords={"x": X, "t": T}).to_netcdf(tmp_path / "d.nc")
    _, keys, data = proposed(tmp_path / "d.nc")
    assert list(keys) == ["file", "input", "output"]
    assert_array_equal(data.t, T)


def test_each_date_of_a_weather_file_is_a_function(tmp_path):
    fields = {"wind": PATHS, "rain": 2 * PATHS}
    arrays = {name: (("time", "lat", "lon"), values) for name, values in fields.items()}
    xr.Dataset(arrays, {"lat": T, "lon": X, "time": range(20)}).to_netcdf(tmp_path / "d.nc")
    assert offers(answers(tmp_path / "d.nc"), PATHS.swapaxes(1, 2), 2 * PATHS.swapaxes(1, 2))


def test_the_command_prints_a_study_or_exits_with_the_question(tmp_path, capsys):
    command = ["inspect", str(save(tmp_path, p=LINE, q=2 * LINE))]
    with pytest.raises(SystemExit, match="--set input=q --set output=p"):
        main(command)
    assert not capsys.readouterr().out
    main([*command, "--set", "output=p", "samples=8", "--set", "input=q", "widths=[4, 6]"])
    study = yaml.safe_load(capsys.readouterr().out)["studies"]["plain_data"]
    assert (study["widths"], study["batch_size"]) == ([4, 6], 8)
    assert study["problems"]["plain_data"]["input"] == "q"
    for entry, message in [
        ("input", "KEY=VALUE"),
        ("stride=0", "stride = '0'"),
        ("stepz=3", "did you mean steps"),
        ("batch_size=99", "only 15 training"),
        ("input=r", "no numeric array named 'r'"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main([*command, "--set", "input=q", "output=p", entry])


def test_proposed_problems_train(tmp_path):
    dates = np.datetime64("2020-01-01") + np.arange(7) * np.timedelta64(6, "h")
    arrays = {"input": (("sample", "x"), PATHS[:, 0]), "output": (("sample", "time", "x"), PATHS)}
    xr.Dataset(arrays, {"time": dates}).to_netcdf(tmp_path / "dates.nc")
    files = {
        "dates": tmp_path / "dates.nc",
        "number": save(tmp_path, input=LINE[:, :1], output=np.sin(X * LINE[:, :1])),
        "volume": save(tmp_path, "plain.zarr", input=FLOWS, output=(1 + 2j) * FLOWS),
    }
    problems = {name: proposed(path)[1] for name, path in files.items()}
    study = Study(tmp_path, problems=problems, models=["fno"], steps=30, learning_rate=0.01)
    study.train()
    assert len(study.runs()) == 3
    for run in study.runs():
        loss = store.read(run, "run").loss.values
        assert loss[-1] < loss[0]

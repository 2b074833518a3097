from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from data.saving import loaded, save, smooth
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from widthlab.data.layout import channel_names
from widthlab.data.own_generator import OwnGenerator
from widthlab.data.readers import from_arrays
from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError

X, Y, T = np.linspace(0, 2, 9) ** 2, np.linspace(-1, 1, 6), np.linspace(0, 5, 7)
LINE, PLANE, SQUARE = smooth(20, 9), smooth(20, 9, 6), smooth(20, 9, 9)


@pytest.fixture
def read(tmp_path):
    def read(input, output, keys=(), **grids):
        return loaded(save(tmp_path, input=input, output=output, **grids), **dict(keys))

    return read


@given(first=st.permutations(range(4)), second=st.permutations(range(5)))
def test_grids_and_sizes_settle_every_order_of_distinct_axes(tmp_path_factory, first, second):
    u, s = smooth(20, 9, 6, 2), smooth(20, 7, 9, 6, 3)
    arrays = {"input": u.transpose(first), "output": s.transpose(second), "x": X, "y": Y}
    path = save(tmp_path_factory.mktemp("order"), **arrays, times=T)
    data = loaded(path, input_grid=["x", "y"], output_grid=["x", "y"])
    assert data.u.dims == ("sample", "x", "y", "input_channel")
    assert data.s.dims == ("sample", "t", "x", "y", "output_channel")
    assert_array_equal(data.u, u)
    assert_array_equal(data.s, s)


@pytest.mark.parametrize("count", [9, 16, 40])
@pytest.mark.parametrize("grid", [{}, {"input_grid": np.arange(16)}])
@pytest.mark.parametrize("swapped", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_swapped_axes_give_the_clean_result_or_a_question(read, count, grid, swapped):
    clean = smooth(count, 16), smooth(count, 16, seed=1)
    stored = [array.T if swap else array for array, swap in zip(clean, swapped, strict=True)]
    keys = {}
    if any(swapped) and (count == 16 or not grid):
        with pytest.raises(WidthlabError, match="Cannot tell") as error:
            read(*stored, **grid)
        for key, swap in zip(("input_axes", "output_axes"), swapped, strict=True):
            keys[key] = "x, sample" if swap else "sample, x"
            assert f"{key}: [{keys[key]}]" in str(error.value)
    data = read(*stored, keys, **grid)
    assert_array_equal(data.u, clean[0])
    assert_array_equal(data.s, clean[1])


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_rough_values_are_asked_about_unless_generated(read, shape):
    noise = np.random.default_rng(0).standard_normal(shape)
    with pytest.raises(WidthlabError, match="input_axes"):
        read(noise, noise)
    assert from_arrays({"input": noise, "output": noise}, DataFile(file="made")).u.shape == shape


def test_three_generated_functions_are_not_taken_for_channels():
    data = from_arrays({"input": SQUARE[:3], "output": SQUARE[:3]}, DataFile(file="made"))
    assert data.s.sizes == {"sample": 3, "x": 9, "y": 9}


@pytest.mark.parametrize("grid", [{}, {"output_grid": X}])
def test_unequal_numbers_of_functions_are_not_read_sideways(read, grid):
    with pytest.raises(WidthlabError, match=r"input \(20, 9\).* output \(18, 9\)"):
        read(LINE, LINE[:18], **grid)


def test_time_and_space_of_one_length_are_asked_about(read):
    with pytest.raises(WidthlabError, match=r"output_axes: \[sample, t, x\]"):
        read(LINE, SQUARE)
    assert_array_equal(read(LINE, SQUARE, {"output_axes": "sample x t"}).s, SQUARE.swapaxes(1, 2))


@pytest.mark.parametrize(
    ("source", "target", "dims"),
    [
        ((9,), (7, 9), ("x", "t x")),
        ((9,), (9, 7), ("x", "t x")),
        ((2, 9), (9, 3), ("x input_channel", "x output_channel")),
        ((1, 9, 9), (9, 9, 1), ("x y", "x y")),
        ((9, 9), (18, 18), ("x y", "x_out y_out")),
        ((9, 6), (6, 9), ("x y", "x y")),
        ((9, 9, 9), (9, 9, 9, 2), ("x y z", "x y z output_channel")),
    ],
)
def test_usual_shapes_need_no_keys(read, source, target, dims):
    data = read(smooth(30, *source), smooth(30, *target))
    assert (" ".join(data.u.dims[1:]), " ".join(data.s.dims[1:])) == dims
    assert_array_equal(data.x, np.linspace(0, 1, 9))


UNRELATED = np.stack([smooth(30, 9, seed=seed) for seed in range(8)], axis=-1)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (smooth(30, 9, 9, 10), smooth(30, 9, 9, 12)),  # frames as channels, or a third axis
        (smooth(30, 10, 9, 9), smooth(30, 10, 9, 9)),
        (smooth(30, 9, 9), smooth(30, 7, 9)),  # a line in time, or another plane
        (smooth(30, 9), UNRELATED),  # eight channels, or eight times
        (UNRELATED, 2 * UNRELATED),
        (UNRELATED[:, 0], smooth(30, 20)),  # eight parameters, or a rough function
    ],
)
def test_a_long_axis_that_may_be_several_things_is_asked_about(read, source, target):
    with pytest.raises(WidthlabError, match="Cannot tell which axis"):
        read(source, target)


def test_a_fine_sweep_on_the_last_axis_is_not_taken_for_the_grid(read):
    sweep = np.sin(np.outer(np.linspace(0, 3, 32), np.linspace(1, 2, 500)))
    with pytest.raises(WidthlabError, match=r"input_axes: \[x, sample\]"):
        read(sweep, sweep**2)


def test_many_unordered_nodes_are_not_taken_for_functions(read):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((200, 1)) + 0.1 * rng.standard_normal((200, 30))
    with pytest.raises(WidthlabError, match=r"input_axes: \[x, sample\]"):
        read(values, 2 * values)


def test_unlike_vectors_of_one_length_do_not_say_which_axis_is_x(read):
    keys, turned = {"input_grid": ["x", "y"], "output_grid": ["x", "y"]}, SQUARE.swapaxes(1, 2)
    with pytest.raises(WidthlabError, match=r"input_axes: \[sample, y, x\]"):
        read(turned, turned, keys, x=X, y=X + 1)
    data = read(turned, 2 * turned, keys | {"input_axes": "sample y x"}, x=X, y=X + 1)
    assert_array_equal(data.u, SQUARE)
    assert_array_equal(data.s, 2 * SQUARE)
    assert_array_equal(read(SQUARE, SQUARE, keys, x=X, y=X).s, SQUARE)


def test_dimensions_of_one_name_are_one_axis(tmp_path):
    square = xr.DataArray(SQUARE, dims=("sample", "r", "angle"))
    stored = xr.Dataset({"input": square, "output": square.transpose("sample", "angle", "r")})
    stored.to_netcdf(tmp_path / "train.nc")
    stored.transpose("angle", "sample", "r").to_netcdf(tmp_path / "test.nc")
    data = loaded(tmp_path / "train.nc", test_file=tmp_path / "test.nc")
    assert_array_equal(data.u, np.concatenate([SQUARE, SQUARE]))
    assert_array_equal(data.s, data.u)


@pytest.mark.parametrize("shape", [(20,), (20, 1), (20, 3), (3, 20)])
def test_plain_numbers_are_channels_at_one_point(read, shape):
    numbers = np.random.default_rng(0).random(shape)
    data = read(numbers, LINE, {"stride": 2})
    assert (data.sizes["x"], data.sizes["x_out"]) == (1, 5)
    assert_array_equal(data.u.values.ravel(), (numbers.T if shape[0] == 3 else numbers).ravel())


@pytest.mark.parametrize("names", [{"input_grid": "nodes"}, {"output_grid": ["x", "y"]}])
def test_functions_on_one_mesh_are_scattered(read, names):
    nodes = 5e6 + np.random.default_rng(0).random((9, 2))
    data = read(LINE, 2 * LINE, names, nodes=nodes, x=nodes[:, 0], y=nodes[:, 1])
    assert_array_equal(data.s, 2 * LINE)
    assert_array_equal(data.location[3], nodes)


@pytest.mark.parametrize("indexing", ["ij", "xy"])
@pytest.mark.parametrize("grid", [["X", "Y", "Z"], "stacked", "points"])
def test_three_space_axes(read, indexing, grid):
    cube, mesh = smooth(20, 9, 9, 9), np.meshgrid(X, X + 1, X + 2, indexing=indexing)
    values = cube if indexing == "ij" else cube.swapaxes(1, 2)
    values = values.reshape(20, -1) if grid == "points" else values
    stacked = np.stack(mesh, axis=-1)
    grids = dict(zip("XYZ", mesh, strict=True), stacked=stacked, points=stacked.reshape(-1, 3))
    data = read(values, 2 * values, {"input_grid": grid, "stride": 2}, **grids)
    assert data.s.dims == ("sample", "x", "y", "z")
    assert_array_equal(data.s, 2 * cube[:, ::2, ::2, ::2])
    assert_array_equal(data.z, X[::2] + 2)


def test_a_generator_may_have_three_space_axes(tmp_path):
    (tmp_path / "box.py").write_text(
        "def make(rng, count):\n"
        "    u = rng.random((count, 7, 5, 6))\n"
        "    return {'input': u, 'output': 2 * u}\n"
    )
    axes = dict.fromkeys(["input_axes", "output_axes"], "sample z x y")
    problem = OwnGenerator(generator=f"{tmp_path}/box.py:make", samples=4, **axes)
    assert problem.sizes().output_grid == (5, 6, 7)
    assert_array_equal(problem.build().s, 2 * problem.build().u)


@pytest.mark.parametrize("order", list(permutations(["Sample", "time", "x"])))
def test_netcdf_names_settle_a_cube_and_keep_coordinates_and_units(tmp_path, order):
    cube = smooth(9, 9, 9)
    stored = xr.Dataset(
        {"h": (("Sample", "time", "x"), cube, {"units": "m", "long_name": "depth"})},
        coords={
            "x": ("x", X, {"units": "km"}),
            "time": ("time", 2 * X, {"units": "days since 2000-1-1"}),
        },
    )
    stored.transpose(*order).to_netcdf(tmp_path / "h.nc")
    data = loaded(tmp_path / "h.nc", input="h", output="h")
    assert_array_equal(data.u, cube[:, 0])
    assert_array_equal(data.s, cube[:, 1:])
    assert_array_equal(data.t, 2 * X[1:])
    assert_array_equal(data.x, X)
    assert (data.s.units, data.s.long_name, data.x.units) == ("m", "depth", "km")


def test_a_part_of_a_netcdf_array_keeps_its_coordinates(tmp_path):
    stored = xr.Dataset({"h": (("sample", "t", "x"), smooth(20, 7, 9))}, coords={"x": X, "t": T})
    stored.to_netcdf(tmp_path / "h.nc")
    data = loaded(tmp_path / "h.nc", input="h[:, 1]", output="h[:, 2::2]")
    assert_array_equal(data.s, stored.h[:, 2::2])
    assert_array_equal(data.t, T[2::2])
    for part in ("h[:, 7]", "h[::-1]", "h[0, 0, 0, 0]", "h[a]"):
        with pytest.raises(WidthlabError, match=r"no part of h \(20, 7, 9\)"):
            loaded(tmp_path / "h.nc", input=part, output="h")


def test_pdebench(tmp_path):
    tensor = smooth(20, 6, 9)
    path = save(tmp_path, "plain.h5", tensor=tensor, **{"x-coordinate": X, "t-coordinate": T})
    data = loaded(
        path, input="tensor", output="tensor", input_grid="x-coordinate", times="t-coordinate"
    )
    assert_array_equal(data.u, tensor[:, 0])
    assert_array_equal(data.s, tensor[:, 1:])
    assert_array_equal(data.t, T[1:6])
    assert_array_equal(data.x, X)


@pytest.mark.parametrize("order", [np.arange(9)[::-1], [3, 0, 8, 1, 7, 2, 4, 6, 5]])
def test_a_grid_is_sorted_before_it_is_thinned(read, order):
    data = read(LINE[:, order], 2 * LINE[:, order], {"stride": 3}, input_grid=X[order])
    xr.testing.assert_equal(data, read(LINE, 2 * LINE, {"stride": 3}, input_grid=X))
    assert_array_equal(data.x, X[::3])


@pytest.mark.parametrize("indexing", ["ij", "xy"])
@pytest.mark.parametrize("names", [["X", "Y"], "first", "last"])
def test_a_meshgrid_tells_x_from_y_on_a_square(read, indexing, names):
    mesh = np.meshgrid(X, -X, indexing=indexing)
    values = (SQUARE if indexing == "ij" else SQUARE.swapaxes(1, 2)).copy()
    grids = {"X": mesh[0], "Y": mesh[1], "first": np.stack(mesh), "last": np.stack(mesh, axis=-1)}
    data = read(values, 2 * values, {"input_grid": names, "output_grid": names}, **grids)
    assert_array_equal(data.u, SQUARE[:, :, ::-1])
    assert_array_equal(data.s, 2 * data.u)
    assert_array_equal(data.y, -X[::-1])


def test_a_list_of_points_is_a_tensor_grid_if_it_can_be(read):
    order = np.random.default_rng(0).permutation(54)
    points = np.stack(np.meshgrid(X, Y, indexing="ij"), axis=-1).reshape(-1, 2)[order]
    flat = PLANE.reshape(20, -1)[:, order]
    data = read(LINE, flat, {"stride": 2}, output_grid=points)
    assert data.s.dims == ("sample", "x_out", "y_out")
    assert_array_equal(data.s, PLANE[:, ::2, ::2])
    assert_array_equal(data.y_out, Y[::2])

    columns = {"input_grid": "x", "output_grid": "p[:, 0]", "times": "p[:, 1]"}
    data = read(LINE, flat, columns, p=points, x=X)
    assert data.s.dims == ("sample", "t", "x")
    assert_array_equal(data.s, PLANE.swapaxes(1, 2))

    data = read(LINE, flat[:, 1:], output_grid=points[1:])
    assert data.s.dims == ("sample", "point")
    assert_array_equal(data.s, flat[:, 1:])
    assert_allclose(data.location[7], points[1:], rtol=1e-7)


def test_several_arrays_are_channels(read):
    data = read(LINE, 2 * LINE, {"output": ["output", "v"]}, v=3 * LINE)
    assert_allclose(data.s, np.stack([2 * LINE, 3 * LINE], axis=-1), rtol=1e-7)
    assert channel_names(data.s) == ["output", "v"]


@pytest.mark.parametrize(
    ("keys", "grids", "message"),
    [
        ({}, {"input_grid": Y}, "whose grid has 6 for x"),
        ({}, {"input_grid": X.round()}, "lists a point twice"),
        ({}, {"input_grid": X * np.nan}, "all finite"),
        ({}, {"input_grid": LINE}, "vary along exactly one axis"),
        ({}, {"times": T}, "whose grid has 7 for t"),
        ({"stride": 9}, {}, "stride is 9, which leaves one"),
        ({"time_stride": 2}, {}, "has no time axis"),
        ({"input_axes": "sample x y"}, {}, r"with axes \[sample, x, y\]"),
        ({"output": "v"}, {"v": X}, "no set of functions"),
        ({"output": "input"}, {}, "no time axis to evolve"),
        ({"output": ["output", "v"]}, {"v": PLANE}, "Channels need one shape"),
    ],
)
def test_keys_that_cannot_act_are_refused(read, keys, grids, message):
    with pytest.raises(WidthlabError, match=message):
        read(LINE, LINE, keys, **grids)

"""How the numbers were saved never changes the data set, and the way back gives the user's own."""

import numpy as np
import pytest
import xarray as xr
from data.saving import WRITERS, loaded, save, scattered_rows, smooth
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from widthlab import store
from widthlab.data.layout import channel_names
from widthlab.data.stored_layout import from_attrs
from widthlab.errors import WidthlabError

COUNT = 12
LINES = {name: np.cumsum(np.arange(1.0, 6)) + shift for shift, name in enumerate("txyz")}


@st.composite
def savings(draw):
    """Functions in the standard layout, and one of the ways to save them."""
    space = list("xyz"[: draw(st.integers(1, 3))])
    axes = {"input": ["sample", *space], "output": ["sample", *"t" * draw(st.booleans()), *space]}
    # All axes have one length, so that no mix-up shows as a wrong shape.
    orders = st.sampled_from([np.arange(5), np.arange(5)[::-1], np.array([3, 0, 4, 1, 2])])
    picks = {axis: draw(orders) for axis in axes["output"][1:]}
    arrays = {axis: LINES[axis][pick] for axis, pick in picks.items()}
    keys = {"input_grid": space, "output_grid": space} | ({"times": "t"} if "t" in picks else {})
    rng, truth, stored = np.random.default_rng(0), {}, {}
    for side, dims in axes.items():
        names = [f"{side}_{letter}" for letter in "abc"[: draw(st.integers(1, 3))]]
        values = rng.standard_normal((COUNT, *[5] * len(dims[1:]), len(names)))
        truth[side] = xr.DataArray(values, {"channel": names}, [*dims, "channel"])
        order = draw(st.permutations(dims))
        shuffled = truth[side].isel({axis: picks[axis] for axis in dims[1:]})
        keys[side] = draw(st.permutations(names))
        parts = {n: shuffled.sel(channel=n).transpose(*order).values for n in keys[side]}
        keys[f"{side}_axes"] = order + ["channel"] * (len(names) > 1)
        stored[side] = np.stack([*parts.values()], -1) if len(names) > 1 else parts[names[0]]
        arrays |= parts
    return truth, arrays, keys, stored


@settings(max_examples=80)
@given(savings(), st.sampled_from(list(WRITERS)), st.integers(1, 2))
def test_axis_order_direction_channel_order_and_format(tmp_path_factory, saving, name, stride):
    truth, arrays, keys, stored = saving
    data = loaded(save(tmp_path_factory.mktemp("saved"), name, **arrays), **keys, stride=stride)
    for side, read, layout in zip(truth, (data.u, data.s), from_attrs(data.attrs), strict=True):
        names = channel_names(read) if len(keys[side]) > 1 else keys[side][0]
        whole = truth[side].sel(channel=names)
        space = [axis for axis in "xyz" if axis in whole.dims]
        assert_array_equal(read, whole.isel(dict.fromkeys(space, slice(None, None, stride))))
        for axis in space:
            assert_array_equal(read[axis], LINES[axis][::stride])
            assert_array_equal(layout.grid[axis], LINES[axis])
        assert_array_equal(layout.to_standard(stored[side]), whole)
        assert_array_equal(layout.from_standard(whole.values), stored[side])
        one = stored[side].take(3, layout.axes.index("sample"))
        assert_array_equal(layout.to_standard(one), whole[3:4])
        assert_array_equal(layout.from_standard(whole.values[3:4], single=True), one)


@given(st.permutations(range(4)), st.permutations(range(4)), st.sampled_from([1, -1]))
def test_without_keys_any_order_is_read_right_or_asked_about(tmp_path_factory, first, second, way):
    u, s = smooth(30, 12, 9, 2), smooth(30, 12, 9, 3, seed=1)
    arrays = {"input": u[:, ::way].transpose(first), "output": s[:, ::way].transpose(second)}
    grids = {"x": np.arange(12.0)[::way], "y": np.arange(9.0)}
    path = save(tmp_path_factory.mktemp("saved"), **arrays, **grids)
    data = loaded(path, input_grid=["x", "y"], output_grid=["x", "y"])
    assert_array_equal(data.u, u)
    assert_array_equal(data.s, s)
    if first != [0, 1, 2, 3] and way == 1:
        try:
            data = loaded(path)
        except WidthlabError as error:
            assert "Cannot tell" in str(error)
        else:  # which axis is called x is then free, as long as both agree
            turn = (0, 1, 2, 3) if data.sizes["x"] == 12 else (0, 2, 1, 3)
            assert_array_equal(data.u, u.transpose(turn))
            assert_array_equal(data.s, s.transpose(turn))


PLANE = smooth(COUNT, 9, 6)
ORDER = np.random.default_rng(0).permutation(54)
POINTS = np.stack(np.meshgrid(np.arange(9.0), np.arange(6.0), indexing="ij"), -1).reshape(-1, 2)
FLAT = PLANE.reshape(COUNT, -1)[:, ORDER]


@pytest.mark.parametrize(
    "arrays",
    [
        {"input": PLANE[:, None], "output": PLANE[..., None] * (1 + 2j)},
        {"input": PLANE, "output": np.stack([PLANE, 1j * PLANE], axis=1)},
        {
            "input": FLAT,
            "output": FLAT.T,
            "input_grid": POINTS[ORDER],
            "output_grid": POINTS[ORDER],
        },
        {"input": FLAT[:, 1:], "output": FLAT[:, 1:], "output_grid": POINTS[ORDER][1:]},
        {"input": PLANE[:, 0, :1], "output": PLANE[:, 0]},
        {"input": PLANE[:, 0, :2].T, "output": PLANE[:, 0]},
    ],
    ids=["ones", "complex channels", "flattened", "mesh", "number", "numbers"],
)
def test_the_stored_layout_leads_there_and_back(tmp_path, arrays):
    store.write(loaded(save(tmp_path, **arrays)), tmp_path / "data.nc", "data")
    data = store.read(tmp_path / "data.nc", "data")
    for side, read, layout in zip(arrays, (data.u, data.s), from_attrs(data.attrs), strict=False):
        assert_array_equal(layout.to_standard(arrays[side]), read)
        assert_array_equal(layout.from_standard(read.values), arrays[side])


def test_the_layouts_of_a_trajectory_and_of_scattered_rows(tmp_path):
    path = save(tmp_path, u=PLANE, t=np.arange(6.0)[::-1])
    data = loaded(path, input="u", output="u", times="t")
    first, later = from_attrs(data.attrs)
    assert_array_equal(first.from_standard(data.u.values), PLANE[..., -1])
    assert_array_equal(later.from_standard(data.s.values), PLANE[..., :-1])
    functions, locations, values = scattered_rows()
    data = loaded(save(tmp_path, input=functions.T, output=values, output_grid=locations))
    inputs, outputs = from_attrs(data.attrs)
    assert_array_equal(inputs.to_standard(functions[::6].T), data.u)
    assert_array_equal(outputs.from_standard(data.s.values), values.reshape(10, 6))


def test_another_resolution_needs_an_ordered_grid(tmp_path):
    line, finer = PLANE[..., 0], smooth(1, 17)[0]
    data = loaded(save(tmp_path, input=line, output=line, input_grid=-np.arange(9.0)))
    assert_array_equal(from_attrs(data.attrs)[0].to_standard(finer), [finer[::-1]])
    data = loaded(save(tmp_path, input=line, output=line, input_grid=ORDER[:9]))
    with pytest.raises(WidthlabError, match="list of 9 points"):
        from_attrs(data.attrs)[0].to_standard(finer)
    with pytest.raises(WidthlabError, match=r"stored as \(sample, x\)"):
        from_attrs(data.attrs)[0].to_standard(PLANE)

"""Held-out functions are new, spread over the file, and decide nothing."""

import numpy as np
import pytest
import xarray as xr
from data.families import (
    SETS,
    X,
    findings,
    noise,
    one_step_pairs,
    prepared,
    response,
    rows,
    shuffled,
    sines,
    trajectories,
    with_obstacles,
)
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from widthlab.data.checks import checked
from widthlab.data.layout import channel_names, sizes_of, split
from widthlab.data.own_file import OwnFile
from widthlab.data.problem import with_splits
from widthlab.errors import WidthlabError

SLOW, FAST = trajectories(), trajectories(rate=0.9)
COPIES = np.repeat(sines(100), 5, axis=0)
NOISY = COPIES + 0.01 * noise(COPIES)
FACTORS = np.random.default_rng(1).uniform(0.5, 2, (500, 1))
ROLLED = np.array([np.roll(u, 3 * n)[:: (-1) ** n] for n, u in enumerate(COPIES)])
WINDOWS = np.lib.stride_tricks.sliding_window_view(FAST, 5, axis=1).reshape(-1, 32, 5)
CROWDS = np.repeat(sines(12), 40, axis=0)

# Each is an input, an output, and the number of consecutive functions that are related.
RELATED = {
    "slow steps": (*one_step_pairs(SLOW), 50),
    "fast steps": (*one_step_pairs(FAST), 50),
    "steps in other units": (one_step_pairs(FAST)[0], 1e5 * one_step_pairs(FAST)[1] + 3e5, 50),
    "increments": (one_step_pairs(SLOW)[0], np.diff(SLOW, axis=1).reshape(-1, 32), 50),
    "fast rates": (one_step_pairs(FAST)[0], 7 + np.diff(FAST, axis=1).reshape(-1, 32) / 0.03, 50),
    "windows": (WINDOWS[..., :4], WINDOWS[..., 4], 47),
    "noisy": (NOISY, None, 5),
    "very noisy": (COPIES + 0.05 * noise(COPIES), None, 5),
    "many noisy": (CROWDS + 0.01 * noise(CROWDS), None, 40),
    "rounded": (np.stack([sines(200), sines(200).round(1)], 1).reshape(-1, 32), None, 2),
    "scaled and offset": (FACTORS * COPIES + FACTORS[::-1], None, 5),
    "shifted and mirrored": (ROLLED, np.tanh(ROLLED), 5),
}


@pytest.mark.parametrize("name", RELATED)
def test_related_functions_lie_in_one_set(tmp_path, name):
    u, s, size = RELATED[name]
    u, s, origin = shuffled(u, response(u) if s is None else s, np.arange(len(u)) // size)
    data = prepared(tmp_path, u, s)
    origins = [set(origin[rows(data, u, name)]) for name in SETS]
    assert sum(map(len, origins)) == len(u) // size
    assert data.sizes["sample"] == len(u)
    assert 0.15 <= data.is_test.mean() <= 0.2
    assert data.is_validation.any()


RANDOM = np.random.default_rng(2).random((600, 1))
LATTICE = np.stack(np.meshgrid(np.linspace(1, 2, 10), np.linspace(0, 1, 60)), -1).reshape(-1, 2)
ALIKE = {
    **{f"{terms} terms": sines(600, terms) for terms in (1, 2, 3, 5)},
    "a dense sweep": np.exp(-((X - np.linspace(0, 1, 600)[:, None]) ** 2) / 0.01),
    "a sweep of two": LATTICE @ np.sin(np.pi * np.outer([1, 2], X)),
    "ten levels": 0.05 * sines(600) + np.floor(10 * RANDOM),
    "wide amplitudes": sines(600) * np.exp(2 * noise(RANDOM)),
    "some very weak": sines(600) * np.where(RANDOM < 0.1, 1e-3, 1),
    "one number": RANDOM + 0 * X,
    "few numbers": np.floor(5 * RANDOM) + 0 * X,
    "boolean": noise(sines(600)) > 0,
    "zero states": sines(600) * (RANDOM > 0.4),
    "a shared geometry": np.stack([np.tile(sines(10, seed=1), (60, 1)), sines(600)], -1),
    "mostly masked": with_obstacles(300 + sines(600), width=0.3)[0],
}


@pytest.mark.parametrize("split", ["spread", "last"])
@pytest.mark.parametrize("name", ALIKE)
def test_functions_that_are_merely_alike_stay_apart(tmp_path, name, split):
    data = prepared(tmp_path, ALIKE[name], sines(600, seed=3), split=split)
    assert (data.sizes["sample"], data.is_validation.sum(), data.is_test.sum()) == (600, 48, 120)
    assert not [finding for finding in findings(data) if "group" in finding or "Every" in finding]


@pytest.mark.parametrize(
    "keys",
    [
        {"file": "laplace.mat", "input": "F", "output": "U", "input_grid": "Y", "output_grid": "X"},
        {"file": "darcy_train_16.pt", "test_file": "darcy_test_16.pt", "input": "x", "output": "y"},
        {"file": "burgers_train_16.pt", "input": "x", "output": "y", "output_axes": "sample t x"},
        {
            "file": "antiderivative_aligned_train.npz",
            "test_file": "antiderivative_aligned_test.npz",
            "input": "X",
            "output": "y",
        },
    ],
    ids=lambda keys: keys["file"],
)
def test_public_data_has_no_findings(shared_data, keys):
    files = {key: shared_data / name for key, name in keys.items() if key.endswith("file")}
    assert findings(checked(OwnFile(**keys | files).build())) == []


def test_one_long_trajectory_is_cut_into_stretches(tmp_path):
    u, s, time = shuffled(*one_step_pairs(trajectories(1, 300, rate=0.9)), np.arange(300))
    data = prepared(tmp_path, u, s)
    training, test = (time[rows(data, u, name)] for name in ("training", "test"))
    assert len(test) >= 25
    assert np.abs(test[:, None] - training).min() > 1
    assert (np.diff(np.sort(test)) > 1).sum() <= 1


def test_one_function_many_times_is_refused(tmp_path):
    with pytest.raises(WidthlabError, match="No validation function of data"):
        prepared(tmp_path, np.tile(sines(1), (50, 1)))


def test_sets_and_subsets_cover_a_sweep_whatever_its_period(tmp_path):
    u = sines(1000)
    few, more = (prepared(tmp_path, u, samples=samples) for samples in (100, 400))
    for name in SETS:
        chosen = rows(few, u, name)
        assert np.diff(np.r_[0, chosen, 1000]).max() <= 4 * 1000 / len(chosen)
        assert all(len(set(chosen % period)) > period / 2 for period in range(2, 35))
        assert set(chosen) <= set(rows(more, u, name))
    xr.testing.assert_equal(few.isel(sample=slice(100, None)), more.isel(sample=slice(400, None)))


def test_numbers_that_are_asked_for_are_met_by_thinning_a_group(tmp_path):
    u, s = one_step_pairs(SLOW)
    data = prepared(tmp_path, u, s, samples=120, validation_samples=10, test_samples=70)
    chosen = [rows(data, u, name) for name in SETS]
    assert list(map(len, chosen)) == [120, 10, 70]
    assert [len(set(some // 50)) for some in chosen] == [3, 1, 2]
    assert len(set(np.concatenate(chosen) // 50)) == 6


def test_a_test_file_loses_the_steps_of_trajectories_that_train(tmp_path):
    u, s = one_step_pairs(FAST)
    apart = (np.arange(500) >= 400) | (np.arange(500) % 50 >= 45)
    data = prepared(tmp_path, u[~apart], s[~apart], test=(u[apart], s[apart]))
    assert_array_equal(rows(data, u, "test"), range(400, 500))


def test_a_test_file_of_later_times_loses_only_the_shared_states(tmp_path):
    u, s = one_step_pairs(FAST)
    later = np.arange(500) % 50 >= 40
    data = prepared(tmp_path, u[~later], s[~later], test=(u[later], s[later]))
    assert set(rows(data, u, "test") % 50) == set(range(41, 50))
    assert "not the error on new functions" in findings(data)[1]


def troubled():
    """Two channels in and out, with copies, steps, crashes and an obstacle."""
    first, second = one_step_pairs(trajectories(8, 10, rate=0.9))
    first, second = (
        np.vstack([first, NOISY[100:200]]),
        np.vstack([second, response(NOISY[100:200])]),
    )
    other = np.vstack([first[:80] ** 2, np.cos(NOISY[100:200])])
    u, s = np.stack([first, other], -1), np.stack([second, response(other)], -1)
    s[90::17] = 0
    u[:, 20:23, 1] = np.nan
    return shuffled(u, s)


FACTOR, OFFSET = st.sampled_from([1e-20, 1e-3, 1, 1e5, 1e20]), st.sampled_from([0, -3, 20])


@given(st.tuples(*[FACTOR] * 4), st.tuples(*[OFFSET] * 4), st.booleans(), st.booleans())
def test_units_and_orders_change_nothing(tmp_path_factory, factors, offsets, swap, reverse):
    folder, (u, s) = tmp_path_factory.mktemp("units"), troubled()
    order = np.s_[:, :: -1 if reverse else 1, :: -1 if swap else 1]
    other_u = ((u + offsets[:2]) * factors[:2])[order]
    other_s = ((s + offsets[2:]) * factors[2:])[order]
    expected, found = prepared(folder, u, s), prepared(folder, other_u, other_s)
    assert findings(found) == findings(expected)
    assert len(findings(found)) == 3
    for name in SETS:
        assert_array_equal(rows(found, other_s, name, "s"), rows(expected, s, name, "s"))
    restored = found.u.values[..., :2][order] / factors[:2] - offsets[:2]
    assert_allclose(restored, expected.u[..., :2], atol=1e-4)


@given(
    anything=arrays(float, (2, 6, 32, 2), elements=st.floats()),
    copied=st.lists(st.integers(0, 179), max_size=60),
    factor=st.sampled_from([1, 1.001, 1e-30, 1e30]),
    order=st.sampled_from(["spread", "last"]),
)
def test_a_test_file_changes_no_other_set(tmp_path_factory, anything, copied, factor, order):
    folder, (u, s) = tmp_path_factory.mktemp("test"), troubled()
    new = [np.stack([sines(3, seed=seed), sines(3, seed=seed + 1)], -1) for seed in (7, 9)]
    other = [
        np.vstack([n, a, factor * v[copied]]) for n, a, v in zip(new, anything, (u, s), strict=True)
    ]
    keys = {"split": order, "validation_samples": 40}
    expected, found = (prepared(folder, u, s, test=test, **keys) for test in (new, other))
    for name in ("training", "validation"):
        xr.testing.assert_equal(split(found, name), split(expected, name))
    assert (found.u.dtype, found.s.dtype) == (expected.u.dtype, expected.s.dtype)
    assert np.isfinite(found.u).all()


@pytest.mark.parametrize("offset", [0, 273.15])
@pytest.mark.parametrize("which", [np.s_[3:280:10], np.s_[7:8], np.s_[100:340]], ids=str)
def test_the_outputs_of_a_crashed_solver_are_left_out(tmp_path, which, offset):
    u = sines(400, 8)
    u[1] = 0
    s = response(u)
    s[which] = 0
    data = prepared(tmp_path, u, s + offset)
    kept = np.concatenate([rows(data, u, name) for name in SETS])
    assert_array_equal(np.sort(kept), np.delete(range(400), which))


def test_a_number_that_is_zero_may_give_zero(tmp_path):
    numbers = np.linspace(0, 2, 100)[:, None]
    data = prepared(tmp_path, numbers + 0 * X, np.sin(numbers * X))
    assert data.sizes["sample"] == 100


def test_a_crash_midway_is_found_and_a_threshold_is_no_crash(tmp_path):
    states = trajectories(100, 6)
    states[::10, 4:] = 0
    data = prepared(tmp_path, states[:, 0], states[:, 1:], output_axes="sample t x")
    assert data.sizes["sample"] == 90
    assert data.s.any("x").all()
    for threshold in (0.3, 1, 2):
        beyond = np.maximum(sines(400, 8) - threshold, 0)
        assert (~beyond.any(axis=1)).sum() > 30
        assert prepared(tmp_path, sines(400, 8), beyond).sizes["sample"] == 400


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("output_has_gaps", [True, False])
def test_the_model_is_told_where_an_obstacle_stands(tmp_path, channels, output_has_gaps):
    *fields, s = with_obstacles(300 + sines(400), sines(400, seed=1), response(sines(400)))
    u = np.stack(fields[:channels], -1).squeeze()
    data = prepared(tmp_path, u, s if output_has_gaps else np.nan_to_num(s), split="last")
    assert channel_names(data.u)[-1] == "mask"
    assert sizes_of(data).input_channels == channels + 1
    assert_array_equal(data.u[..., -1], np.isfinite(s))
    filled = np.where(np.isnan(s), np.nanmean(fields[0][:288]), fields[0])
    assert_allclose(data.u[..., 0], filled, rtol=1e-6)


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        (1, 0, "f4"),
        (1e20, 0, "f4"),
        (1e-25, 0, "f4"),
        (1, 6.371e6, "f8"),
        (1e40, 0, "f8"),
        (1e-44, 0, "f8"),
    ],
)
def test_values_become_float32_only_where_that_keeps_them(factor, offset, dtype):
    u = sines(100)
    s = offset + factor * response(u)
    data = with_splits(
        xr.Dataset({"u": (("sample", "x"), u), "s": (("sample", "x"), u)}), (80, 10, 10)
    )
    data = checked(data.assign(u=(("sample", "x"), u), s=(("sample", "x"), s)))
    assert (data.u.dtype, data.s.dtype) == (np.float32, np.dtype(dtype))
    assert_allclose((data.s.values.astype(float) - offset) / factor, response(u), atol=1e-6)

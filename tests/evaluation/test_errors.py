"""Errors and baselines, against their definitions written out."""

import numpy as np
import pytest
import synthetic
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import widthlab
from widthlab import store
from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.data.problem import with_splits
from widthlab.evaluation import errors
from widthlab.evaluation.baselines import baselines
from widthlab.evaluation.held_out import evaluate
from widthlab.studies.width.analysis.summary import errors_table
from widthlab.training.loop import train

ATTRS = {"kind": "", "checks": "[]", "digest": "0", "source": ""}


def evaluated(folder, dataset, **keys):
    data, file = folder / "data.nc", folder / "run.nc"
    store.write(dataset, data, "data")
    run = synthetic.run(**{"steps": 5, "normalise": True} | keys)
    store.write(train(run, data, str(folder / "checkpoint.nc"), "cpu", {}), file, "run")
    store.write(evaluate(data, [file], str(folder / "kept"), "0"), folder / "e.nc", "evaluation")
    row = store.read(folder / "e.nc", "evaluation").isel(run=0)
    return row, errors_table(folder, {"default": ["e.nc"]})


def rms(values, axis=None):
    return np.sqrt(np.nanmean(values**2, axis))


def test_every_error_follows_from_the_loaded_operator(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "_VALUES_AT_ONCE", 300)  # two functions
    dataset = synthetic.noise(times=3, channels=(2, 3), gaps=0.1)
    dataset["s"] = [300, 0, 1e6] + dataset.s.astype(float).values * [1, 50, 1e-2] + 0 * dataset.s
    dataset.coords["output_channel"] = ["T", "=1+1", "NA"]
    row, table = evaluated(tmp_path, dataset)
    s = dataset.s.values  # function, time, point, channel
    misfit, std = widthlab.load(tmp_path / "run.nc")(dataset.u) - s, np.nanstd(s[:7], (0, 1, 2))
    relative = rms(misfit, (1, 2)) / rms(s, (1, 2))
    assert row.train_rel_l2 == pytest.approx(relative[:7].mean(), rel=1e-5)
    for part, rows in ("validation", slice(7, 9)), ("test", slice(9, 11)):
        scaled = rms(misfit[rows], (0, 1, 2)) / std
        assert row[f"{part}_rel_l2"] == pytest.approx(relative[rows].mean(), rel=1e-5)
        assert row[f"{part}_scaled_rmse"] == pytest.approx(scaled.mean(), rel=1e-5)
    expected = {
        "rel_l2": (rms(misfit, 2) / rms(s, 2))[9:].mean(0),
        "scaled_rmse": rms(misfit[9:], (0, 2)) / std,
        "vrmse": (rms(misfit, 2) / np.nanstd(s, 2))[9:].mean(0),
    }
    assert list(table) == [
        "variant",
        "model",
        "problem",
        "width",
        "seed",
        "channel",
        "t",
        *expected,
    ]
    assert table.channel.tolist() == np.repeat(["T", "'=1+1", "NA"], 3).tolist()
    assert table.t.tolist() == [1, 2, 3] * 3
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values.T.ravel(), rtol=1e-5)
    worst = 9 + (rms(misfit[9:], (1, 2)) / std).mean(1).argmax()
    np.testing.assert_array_equal(row.s.sel(example="worst"), s[worst])


def test_a_channel_that_never_varies_and_a_function_of_zeros_are_left_out(tmp_path):
    dataset = synthetic.noise(channels=(1, 2))
    dataset.s.values[..., 0], dataset.s.values[-1] = 0.1, 0
    row, table = evaluated(tmp_path, dataset)
    assert table[["scaled_rmse", "vrmse"]].isna().values.tolist() == [[True] * 2, [False] * 2]
    assert row.test_scaled_rmse == table.scaled_rmse[1]
    assert np.isfinite(row.test_rel_l2)


def test_a_prediction_that_is_not_finite_has_no_good_error():
    truth = errors.Truth(synthetic.noise(channels=(1, 2)))
    found = truth.errors(lambda asked: asked.outputs * [[1], [np.nan]], "test").overall()
    assert np.isnan(list(found.values())).all()


def baselines_of(folder, dataset):
    store.write(dataset.assign_attrs(ATTRS), folder / "data.nc", "data")
    return baselines(folder / "data.nc")


def test_baselines_on_a_linear_operator(tmp_path):
    dataset = Antiderivative(samples=100, grid=32).build()
    found, (training, test) = baselines_of(tmp_path, dataset), np.split(dataset.s.values, [100])
    misfit = test[200:] - training.mean(0)
    assert found.mean_rel_l2 == pytest.approx((rms(misfit, 1) / rms(test[200:], 1)).mean(), 1e-5)
    assert found.mean_scaled_rmse == pytest.approx(rms(misfit) / training.std(), 1e-5)
    assert found.linear_scaled_rmse < 1e-4


def fixed_mesh(shuffled):
    rng = np.random.default_rng(0)
    nodes, waves = rng.uniform(size=(40, 2)), [(i, j) for i in (1, 2, 3) for j in (1, 2, 3)]
    modes = np.stack([np.sin(np.pi * nodes * wave).prod(1) for wave in waves])
    loads, order = rng.standard_normal((60, 9)), np.tile(np.arange(40), (60, 1))
    order[shuffled] = rng.permuted(order[shuffled], axis=1)
    variables = {
        "u": (("sample", "x"), loads @ modes),
        "s": (("sample", "point"), np.take_along_axis(loads / np.arange(2, 11) @ modes, order, 1)),
        "location": (("sample", "point", "axis"), nodes[order]),
    }
    return with_splits(xr.Dataset(variables, {"x": np.arange(40.0)}), (40, 10, 10))


@pytest.mark.parametrize("shuffled", [slice(0), slice(50, 60), slice(60)], ids=str)
def test_least_squares_exists_wherever_functions_share_their_nodes(tmp_path, shuffled):
    assert baselines_of(tmp_path, fixed_mesh(shuffled)).linear_scaled_rmse < 1e-5


def test_functions_with_their_own_nodes_have_a_constant_and_no_fit(tmp_path):
    dataset = synthetic.scattered()
    found, s = baselines_of(tmp_path, dataset), dataset.s.values
    expected = rms(s[9:] - np.nanmean(s[:7])) / np.nanstd(s[:7])
    assert found.mean_scaled_rmse == pytest.approx(expected, 1e-5)
    assert np.isnan(found.linear_scaled_rmse)


def noisy_linear():
    """So few functions that the ridge's strength matters."""
    dataset = synthetic.noise(channels=(2, 3), samples=20)
    dataset.s.values[..., :2] += 3 * dataset.u.values
    return dataset.assign(u=dataset.u.astype(float), s=dataset.s.astype(float))


@settings(max_examples=8)
@given(st.permutations(range(3)), st.tuples(*[st.floats(-9, 9)] * 3), st.floats(-1e5, 1e5))
def test_baselines_know_no_unit_offset_or_order(tmp_path_factory, order, powers, offset):
    folder, dataset = tmp_path_factory.mktemp("baselines"), noisy_linear()
    changed = dataset.assign(s=(dataset.s + offset) * 10 ** np.array(powers))
    changed["u"] = (dataset.u - offset) * 10 ** np.array(powers[:2])
    before = baselines_of(folder, dataset)
    after = baselines_of(folder, changed.isel(output_channel=order, input_channel=[1, 0]))
    for name in ("mean_scaled_rmse", "linear_scaled_rmse"):
        assert after[name] == pytest.approx(before[name].item(), rel=1e-4)


def test_the_fit_takes_nothing_from_the_test_functions(tmp_path):
    """Squared errors add over test functions only if each meets the same fit."""
    dataset = noisy_linear().isel(output_channel=0)
    dataset.s.values[-1] *= -5
    both, *alone = (
        baselines_of(tmp_path, dataset.drop_isel(sample=dropped)).linear_scaled_rmse.item()
        for dropped in ([], [22], [23])
    )
    assert both == pytest.approx(rms(np.array(alone)))

"""The loaded operator speaks the user's layout, and is right on every grid that it accepts."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from data.families import X, prepared, response, rows, sines
from evaluation.learning import error, learnt
from numpy.testing import assert_allclose
from studies import ROOT

import widthlab
from widthlab import WidthlabError
from widthlab.data.checks import checked
from widthlab.data.equations.burgers import Burgers
from widthlab.data.own_file import OwnFile
from widthlab.evaluation.held_out import evaluate


def stored(folder, arrays, **keys):
    np.savez(folder / "own.npz", **arrays)
    return checked(OwnFile(file=folder / "own.npz", **keys).build())


def test_a_descending_file_gives_the_summarys_error_on_its_own_arrays(tmp_path):
    u, s = sines(400, 8)[:, ::-1], response(sines(400, 8))[:, ::-1]
    data = stored(
        tmp_path, {"input": u, "output": s, "input_grid": X[::-1], "output_grid": X[::-1]}
    )
    operator, test = learnt(tmp_path, data), rows(data, u[:, ::-1], "test")
    summary = evaluate(tmp_path / "data.nc", [tmp_path / "run.nc"], str(tmp_path / "kept"), "0")
    assert summary.test_rel_l2 < 0.15
    for answer in (
        operator(u[test]),
        operator(u[test], grid=X[::-1]),
        operator(u[test, ::-1], grid=X)[:, ::-1],
    ):
        assert error(answer, s[test]) == pytest.approx(summary.test_rel_l2.item(), rel=1e-4)
    finer = sines(400, 8, grid=np.linspace(1, 0, 63))[test]
    assert_allclose(operator(finer)[:, ::2], operator(u[test]), atol=1e-5)


GRID = {"x": np.linspace(0, 1, 6), "y": np.linspace(2, 3, 5), "t": np.arange(1.0, 8)}
FIELDS = np.random.default_rng(0).standard_normal((30, 8, 6, 5, 2))
ORDER = np.random.default_rng(0).permutation(6)
POINTS = np.stack(np.meshgrid(GRID["x"], GRID["y"], indexing="ij"), -1).reshape(-1, 2)

# How the inputs (sample, x, y, channel) and outputs (sample, t, x, y, channel) are stored.
LAYOUTS = {
    "axes reversed": (np.transpose, {}, "channel y x sample", "channel y x t sample"),
    "channels first": (
        lambda v: np.moveaxis(v, -1, 1),
        {},
        "sample channel x y",
        "sample channel t x y",
    ),
    "y descends": (lambda v: v[..., ::-1, :], {"y": GRID["y"][::-1]}, None, None),
    "x shuffled": (lambda v: v[..., ORDER, :, :], {"x": GRID["x"][ORDER]}, None, None),
    "complex": (lambda v: v[..., 0] + 1j * v[..., 1], {}, "sample x y", "sample t x y"),
    "flattened": (
        lambda v: v.reshape(*v.shape[:-3], -1, 2)[..., ::-1, :],
        {"points": POINTS[::-1]},
        "sample x channel",
        "sample t x channel",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_stored_layout_changes_nothing_but_the_layout(tmp_path, name):
    def answers(store, grids, input_axes, output_axes):
        arrays = {"input": store(FIELDS[:, 0]), "output": store(FIELDS[:, 1:])} | GRID | grids
        space = "points" if "points" in grids else ["x", "y"]
        keys = {"input_grid": space, "output_grid": space, "times": "t", "time_stride": 2}
        keys["input_axes"] = input_axes or "sample x y channel"
        keys["output_axes"] = output_axes or "sample t x y channel"
        operator = learnt(tmp_path, stored(tmp_path, arrays, **keys), "don", steps=3)
        first = keys["input_axes"].split().index("sample")
        return operator(arrays["input"]), operator(arrays["input"].take(4, first))

    expected, (stack, one) = answers(np.copy, {}, None, None)[0], answers(*LAYOUTS[name])
    assert expected.shape == (30, 4, 6, 5, 2)
    assert_allclose(stack, LAYOUTS[name][0](expected), atol=1e-5)
    assert_allclose(one.ravel(), LAYOUTS[name][0](expected[4:5]).ravel(), atol=1e-5)


def test_a_thinned_grid_is_served_whole_and_a_trajectory_from_its_second_state(tmp_path):
    states = sines(200, 4, grid=np.linspace(0, 1, 64))[:, None] * np.linspace(1, 0.5, 6)[:, None]
    keys = {"input": "u", "output": "u", "output_axes": "sample t x", "stride": 2}
    data = stored(tmp_path, {"u": states}, **keys)
    operator, test = learnt(tmp_path, data), rows(data, states[:, 0, ::2], "test")
    thinned = error(operator(states[test, 0, ::2]), states[test, 1:, ::2])
    assert error(operator(states[test, 0]), states[test, 1:]) < 1.25 * thinned < 0.1


def test_precision_is_the_inputs_unless_the_output_needs_more(tmp_path):
    u = sines(300, 8)
    plain = learnt(tmp_path, prepared(tmp_path, u), steps=50)
    assert [plain(u.astype(kind)).dtype for kind in ("f4", "f8", bool)] == ["f4", "f8", "f4"]
    offset = learnt(tmp_path, prepared(tmp_path, u, 6.371e6 + response(u)), steps=50)
    assert_allclose(offset(u.astype("f4")) - 6.371e6, plain(u), atol=1e-3)


def test_plain_numbers_go_in_as_they_were_stored(tmp_path):
    numbers = np.random.default_rng(0).random((200, 1))
    s = np.sin(np.pi * X * (1 + numbers))
    operator = learnt(tmp_path, stored(tmp_path, {"input": numbers, "output": s}))
    assert error(operator(numbers), s) < 0.1
    assert operator(numbers[0]).shape == (32,)


def test_gaps_are_taken_where_training_had_them(tmp_path):
    def made(grid, seed):
        u = sines(300, 4, seed, grid)
        hole = np.abs(grid - np.random.default_rng(seed).uniform(0.2, 0.8, (300, 1))) < 0.06
        return np.where(hole, np.nan, 300 + u), np.where(hole, np.nan, np.tanh(u))

    operator = learnt(tmp_path, prepared(tmp_path, *made(X, 0)))
    (u, s), (fine_u, fine_s) = made(X, 1), made(np.linspace(0, 1, 63), 1)
    assert error(operator(u), s) < 0.1
    assert_allclose(operator(fine_u)[:, ::2], operator(u), atol=1e-4)
    assert error(operator(fine_u), fine_s) < 1.25 * error(operator(u), s)
    with pytest.raises(WidthlabError, match="no finite value"):
        operator(np.full(32, np.nan))


def pairs(grid, seed=1):
    u = sines(200, 6, seed, grid)
    return u, np.tanh(u)


@pytest.fixture(scope="module", params=["don", "fno", "own"])
def operator(request, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("operator"), request.param
    keys = {"factory": f"{ROOT / 'examples' / 'residual_mlp.py'}:build"} if model == "own" else {}
    width = 8 if model == "fno" else 32
    return learnt(folder, prepared(folder, *pairs(X, 0)), model, width, **keys)


EVEN = np.linspace(0, 1, 48)


@pytest.mark.parametrize(
    "grid",
    [np.linspace(0, 1, 100), np.linspace(0, 1, 24), EVEN**1.5, (np.arange(48) + 0.5) / 48],
    ids=["finer", "coarser", "uneven", "cell centres"],
)
def test_other_grids_keep_the_error(operator, grid):
    (u, s), (other_u, other_s) = pairs(X), pairs(grid)
    assert error(operator(other_u, grid=grid), other_s) < 1.25 * error(operator(u), s)


def test_the_coarsest_grids_that_are_accepted_keep_the_error(operator):
    u, s = pairs(X)
    errors = []
    for grid in (np.linspace(0, 1, n) ** power for n in range(8, 25) for power in (1, 1.3, 1.8)):
        other_u, other_s = pairs(grid)
        with suppress(WidthlabError):
            errors.append(error(operator(other_u, grid=grid), other_s))
    assert len(errors) > 10
    assert max(errors) < 1.25 * error(operator(u), s)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (EVEN / 2, "cover the training domain"),
        (EVEN * 1.2, "cover the training domain"),
        (np.linspace(0, 1, 5), "too coarse"),
        (np.r_[EVEN[:12], EVEN[-12:]], "too uneven"),
        (np.r_[0, EVEN], "distinct coordinates"),
    ],
)
def test_grids_that_would_not_are_refused(operator, grid, message):
    with pytest.raises(WidthlabError, match=message):
        operator(pairs(grid)[0], grid=grid)


def test_detail_that_the_training_grid_lacks_is_refused(tmp_path):
    u = sines(200, 4, grid=np.linspace(0, 1, 8))
    operator = learnt(tmp_path, prepared(tmp_path, u, u * np.cos(9 * np.linspace(0, 1, 8))))
    with pytest.raises(WidthlabError, match="more detail"):
        operator(sines(1, 4))

    # Beside its study's summary, a run that is far worse on new functions has room for it.
    file = tmp_path / "runs" / "fno" / "p" / "run.nc"
    file.parent.mkdir(parents=True)
    shutil.copy(tmp_path / "run.nc", file)
    errors = {"file": ["runs/fno/p/run.nc"], "train_rel_l2": 0.01, "validation_rel_l2": 1.0}
    pd.DataFrame(errors).to_csv(tmp_path / "summary.csv")
    assert widthlab.load(file)(sines(1, 4)).shape == (1, 32)


def test_a_periodic_domain_may_start_anywhere(tmp_path):
    def data(grid):
        counts = {"samples": 96, "validation_samples": 0, "test_samples": 16}
        return Burgers(source="generate", grid=grid, **counts).build()

    operator = learnt(tmp_path, data(64), padding=0)
    own, fine = (data(grid).isel(sample=slice(-16, None)) for grid in (64, 192))
    limit = 1.25 * error(operator(own.u), own.s.values)
    assert error(operator(fine.u), fine.s.values) < limit < 0.3
    u, s = (np.roll(values, 95, axis=1) for values in (fine.u, fine.s))
    assert error(operator(u, grid=fine.x - fine.x[95]), s) < limit
    with pytest.raises(WidthlabError, match="cover the training domain"):
        operator(fine.u[:, :100], grid=fine.x[:100])


def test_a_run_without_examples_takes_no_coarser_grid():
    operator = widthlab.load(Path(__file__).parents[1] / "stored" / "format1" / "fno.nc")
    with pytest.raises(WidthlabError, match="keeps no inputs"):
        operator(np.zeros(operator.domain.input_shape[1] - 1))


@pytest.mark.parametrize(
    ("model", "u", "keys", "message"),
    [
        ("don", np.zeros((2, 3, 12)), {}, r"shape is \(2, 3, 12\)"),
        ("don", np.zeros(1), {}, r"takes \(12,\)"),
        ("don", np.zeros(0), {}, "should hold numbers"),
        ("don", np.r_[np.nan, np.zeros(11)], {}, "not finite"),
        ("don", np.zeros(12), {"at": np.zeros((3, 2))}, r"\(points, 1\)"),
        ("fno", np.zeros(12), {"at": [0.5]}, "takes no `at`"),
        ("fno", np.zeros(12), {"grid": np.arange(5)}, "grid should be"),
        ("fno", np.zeros(12), {"grid": 12}, "grid should be"),
    ],
)
def test_a_wrong_call_gets_a_clear_error(tmp_path, model, u, keys, message):
    with pytest.raises(WidthlabError, match=message):
        learnt(tmp_path, synthetic.noise(), model, steps=1)(u, **keys)

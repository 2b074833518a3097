"""The answers of studies that are really trained."""

import html
import re
from hashlib import sha256
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from report.in_process import TABLES, X, own_data, response, run_study, smooth, table

import widthlab
from widthlab import store

FEW = settings(max_examples=3, phases=[Phase.generate])  # shrinking would train for minutes
STUDY = {"models": ["don"], "widths": [4, 32], "seeds": [0, 1, 2], "steps": 200, "log_every": 5}
STUDY |= {"parametrisation": "mup", "activation": "gelu", "learning_rate": 0.01}
RNG = np.random.default_rng(0)
U = smooth(RNG, 400)
PRESSURE = 1.01325 + 0.01 * np.sin(3 * X) + 0.001 * RNG.standard_normal(U.shape)
IN_BAR = np.stack([PRESSURE, response(U)], -1)
VERDICTS = ["wider", "width", "best", "limited_by", "wider_doubt", "width_doubt", "best_doubt"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture(scope="module")
def in_bar(folder):
    rules = *TABLES, "figures", "report"
    return run_study(folder, rules, **STUDY, problems=own_data(folder, U, IN_BAR))


def page_text(study):
    page = re.sub(r"<[^>]*>", " ", (study / "report.html").read_text())
    return " ".join(html.unescape(page).split())


def assert_same_answer(study, other):
    pd.testing.assert_frame_equal(*(table(each, "answer")[VERDICTS] for each in (study, other)))
    columns = ["status", "validation_scaled_rmse", "test_scaled_rmse"]
    summaries = (table(each, "summary")[columns] for each in (study, other))
    pd.testing.assert_frame_equal(*summaries, rtol=0.02)  # the data is rounded otherwise


def test_bar_and_pascal_give_the_same_answer(folder, in_bar):
    in_pascal = run_study(folder, **STUDY, problems=own_data(folder, U, IN_BAR * [1e5, 1]))
    assert_same_answer(in_bar, in_pascal)
    assert table(in_bar, "answer")[["wider", "width"]].values.tolist() == [["lower", 32]]
    pd.testing.assert_frame_equal(table(in_bar, "errors"), table(in_pascal, "errors"), rtol=1e-3)


UNITS = st.tuples(st.floats(-12, 12), st.floats(-1e6, 1e6))


@FEW
@given(st.tuples(UNITS, UNITS, UNITS).filter(lambda units: all(map(all, units))))
def test_no_unit_or_offset_changes_the_answer(folder, in_bar, units):
    powers, offsets = np.transpose(units)
    u, s = (U + offsets[0]) * 10 ** powers[0], (IN_BAR + offsets[1:]) * 10 ** powers[1:]
    assert_same_answer(in_bar, run_study(folder, **STUDY, problems=own_data(folder, u, s)))


@FEW
@given(st.permutations(range(2)), st.permutations(range(3)))
def test_the_order_of_channels_changes_no_verdict(folder, inputs, outputs):
    """A channel's place decides its initial weights, so another order acts as other seeds do."""
    u = np.stack([U, U[::-1]], -1)
    s = np.stack([300 + U, 1e-3 * U[::-1], 50 * np.cumsum(U, 1)], -1)
    problems = own_data(folder, u[..., inputs], s[..., outputs])
    study = run_study(folder, **STUDY, problems=problems)
    assert table(study, "answer")[["wider", "width"]].values.tolist() == [["lower", 32]]


def decided(study):
    """Everything but the test errors and the names of files."""
    summary, answer = table(study, "summary"), table(study, "answer")
    answer["seed"] = answer.file.map(summary.set_index("file").seed)
    runs = [store.read(study / file, "run") for file in summary.file]
    weights = sha256(b"".join(run[name].values.tobytes() for run in runs for name in run))
    kept = (each.filter(regex="^(?!test_|file|seconds)").to_csv() for each in (summary, answer))
    return [*kept, weights.hexdigest()]


RATES = {"steps": 100, "seeds": [0], "variants": {"a": {}, "b": {"learning_rate": 1}}}


@pytest.fixture(scope="module")
def on_fresh_functions(folder):
    problems = own_data(folder, U[:100], IN_BAR[:100], (U[100:120], IN_BAR[100:120]))
    study = run_study(folder, **STUDY | RATES, problems=problems)
    assert table(study, "summary").status.nunique() > 1
    assert table(study, "answer").width.notna().all()
    return decided(study)


@settings(FEW, max_examples=6)
@given(
    count=st.integers(2, 60),
    powers=st.tuples(st.integers(-20, 45), st.integers(-20, 45)),
    gaps=st.sampled_from([0.5, 0]),
    copied=st.sampled_from([10, 0]),
)
def test_no_test_set_changes_a_status_a_choice_or_a_weight(
    folder, on_fresh_functions, count, powers, gaps, copied
):
    rng = np.random.default_rng(count)
    u, s = rng.standard_normal((count, 32)), rng.standard_normal((count, 32, 2))
    s[rng.random(s.shape) < gaps] = np.nan
    known = [*range(copied), 399]  # a test set with nothing usable in it is refused
    test = np.r_[u * 10.0 ** powers[0], U[known]], np.r_[s * 10.0 ** powers[1], IN_BAR[known]]
    problems = own_data(folder, U[:100], IN_BAR[:100], test)
    assert decided(run_study(folder, **STUDY | RATES, problems=problems)) == on_fresh_functions


def test_weak_and_strong_test_functions_give_the_same_status(folder):
    rng = np.random.default_rng(0)
    wide = smooth(rng, 500) * rng.lognormal(0, 2, (500, 1))
    pairs = [(u, np.cumsum(u, 1) / 32) for u in (wide, 0.1 * U[:50], 100 * U[:50])]
    weak, strong = (
        run_study(folder, **STUDY | {"seeds": [0]}, problems=own_data(folder, *pairs[0], test))
        for test in pairs[1:]
    )
    assert decided(weak) == decided(strong)
    assert set(table(weak, "summary").status) == {"ok"}


def test_least_squares_is_exact_on_a_fixed_mesh(folder):
    rng = np.random.default_rng(0)
    nodes, loads = rng.uniform(size=(400, 2)), rng.standard_normal((300, 9))
    modes = np.stack(
        [np.sin(np.pi * nodes * wave).prod(1) for wave in product((1, 2, 3), repeat=2)]
    )
    np.savez(folder / "mesh", nodes=nodes, input=loads @ modes, output=loads / np.r_[2:11] @ modes)
    problem = {"file": str(folder / "mesh.npz"), "input_grid": "nodes", "output_grid": "nodes"}
    study = run_study(folder, **STUDY | {"widths": [4], "seeds": [0]}, problems={"p": problem})
    assert store.read(study / "summary.nc", "summary").linear_scaled_rmse < 1e-5


def test_the_report_says_what_the_tables_do(in_bar):
    (answer,), text = table(in_bar, "answer").itertuples(), page_text(in_bar)
    interval = (
        f"{answer.ratio:.3g} (95% interval {answer.ratio_low:.3g} to {answer.ratio_high:.3g})"
    )
    assert "Wider lowered the validation error" in text
    assert interval in text
    assert f"is m = {answer.width}." in text
    assert pd.isna(answer.width_doubt) or f"it must be, since {answer.width_doubt}." in text
    assert f"{answer.file}, with a test error of {100 * answer.test_scaled_rmse:.3g}%" in text
    run = table(in_bar, "summary").set_index("file").loc[answer.file]
    assert run[["learning_rate", "optimiser", "weight_decay"]].tolist() == [0.01, "adam", 0]
    assert run.test_rel_l2 == answer.test_rel_l2
    errors = table(in_bar, "errors").query(f"width == {run.width} and seed == {run.seed}")
    assert errors.scaled_rmse.mean() == pytest.approx(answer.test_scaled_rmse)
    for row in errors.itertuples():
        assert f" {row.channel} {100 * row.scaled_rmse:.3g}% {100 * row.rel_l2:.3g}%" in text
    assert widthlab.load(in_bar / answer.file)(U[0]).shape == IN_BAR[0].shape


@pytest.mark.parametrize(
    ("fails", "count"),
    [(lambda run: run["model"] == "fno" or run["width"] == 32, 6), (lambda run: True, 8)],
    ids=["a width and a model", "every run"],
)
def test_failed_runs_are_listed_with_their_logs(folder, fails, count):
    keys = STUDY | {"models": ["don", "fno"], "seeds": [0, 1], "steps": 60}
    keys["problems"] = {"antiderivative": {"samples": 50, "grid": 16, "points": "all"}}
    study = run_study(folder, (*TABLES, "figures", "report"), fails, **keys)
    summary, answer, text = table(study, "summary"), table(study, "answer"), page_text(study)
    failed = summary[summary.status == "failed"]
    assert (len(summary), len(failed), summary.log.count()) == (8, count, count)
    for run in failed.itertuples():
        assert run.log.startswith(f"logs/train/{run.model}/antiderivative/width{run.width}-")
        assert f"failed none {run.log}" in text
    assert set(answer.wider) == {"cannot tell"}
    assert all(f"since {doubt}." in text for doubt in answer.wider_doubt)
    assert len(table(study, "errors")) == 8 - count
    assert len(list(study.glob("figures/*.png"))) == 7

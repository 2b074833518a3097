import numpy as np
import pytest
from data.saving import loaded, save, scattered_rows, smooth
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from widthlab.data.layout import split
from widthlab.data.readers import from_arrays, scattered
from widthlab.data.readers.settings import DataFile
from widthlab.data.splits import counts
from widthlab.errors import WidthlabError

TRAIN, TEST, X = smooth(20, 9), smooth(6, 9, seed=1), np.linspace(0, 2, 9)
ROWS = {"input": "X_train0", "output_grid": "X_train1", "output": "y_train"}
TEST_ROWS = {"test_input": "X_test0", "test_output_grid": "X_test1", "test_output": "y_test"}


@pytest.mark.parametrize(
    ("keys", "stored", "apart", "rows"),
    [
        ({}, 100, None, [(0, 72), (72, 80), (80, 100)]),
        ({}, 2, None, [(0, 1), (1, 1), (1, 2)]),
        ({"samples": 10}, 100_000, None, [(0, 10), (98_800, 99_000), (99_000, 100_000)]),
        ({"samples": 90}, 100, None, [(0, 90), (90, 90), (90, 100)]),
        ({"validation_samples": 0, "test_samples": 5}, 100, None, [(0, 95), (95, 95), (95, 100)]),
        ({}, 100, 30, [(0, 90), (90, 100), (0, 30)]),
        ({"samples": 100, "test_samples": 4}, 100, 30, [(0, 100), (100, 100), (0, 4)]),
    ],
)
def test_the_last_rows_are_held_out(keys, stored, apart, rows):
    numbered = np.arange(stored)[:, None] + X
    arrays = {"input": numbered, "output": numbered, "input_grid": X}
    if apart:
        arrays["apart"] = numbered[:apart]
        keys = keys | {"test_input": "apart", "test_output": "apart"}
    data = from_arrays(arrays, DataFile(file="f", split="last", **keys))
    for name, ends in zip(("training", "validation", "test"), rows, strict=True):
        assert_array_equal(split(data, name).u[:, 0], range(*ends))


@pytest.mark.parametrize(
    ("keys", "apart"),
    [
        ({"samples": 100}, None),
        ({"test_samples": 100}, None),
        ({"validation_samples": 100}, 5),
        ({"test_samples": 6}, 5),
    ],
)
def test_asking_for_more_functions_than_there_are(keys, apart):
    with pytest.raises(
        WidthlabError, match=f"has {5 if keys == {'test_samples': 6} else 100} functions"
    ):
        counts(DataFile(file="f", **keys), 100, apart)


@pytest.mark.parametrize(
    "keys",
    [
        {"test_input": "a"},
        {"test_output_file": "a"},
        {"output_file": "a", "test_file": "b"},
        {"input_axes": "x x sample"},
        {"input_axes": "x"},
    ],
)
def test_incomplete_keys_are_refused(keys):
    with pytest.raises(ValidationError):
        DataFile(file="f", **keys)


@pytest.mark.parametrize("count", [1, 6])
def test_a_test_file_settles_swapped_axes_and_needs_no_grid(tmp_path, count):
    train = save(tmp_path, input=TRAIN.T, output=2 * TRAIN.T)
    test = save(tmp_path, "plain.h5", input=TEST[:count].T, output=2 * TEST[:count].T)
    data = loaded(train, test_file=test)
    assert_array_equal(data.s[data.is_test], 2 * TEST[:count])
    assert_array_equal(data.u[~data.is_test], TRAIN)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"input": TEST, "output": TEST, "x": X + 0.01}, "on another grid"),
        ({"input": TEST, "output": TEST[1:]}, "differ in their number"),
        ({"input": smooth(20, 18), "output": smooth(20, 18)}, r"tested on input \(20, 18\)"),
    ],
)
def test_a_test_file_that_does_not_match(tmp_path, arrays, message):
    train = save(tmp_path, input=TRAIN, output=TRAIN, x=X)
    with pytest.raises(WidthlabError, match=message):
        loaded(train, test_file=save(tmp_path, "plain.h5", **arrays), input_grid="x")


def assert_rows_kept_together(data):
    assert len(np.unique(data.u, axis=0)) == data.sizes["sample"]
    assert_allclose(data.s, data.u[:, 0] + data.location.sum("axis", skipna=False), atol=1e-5)


@pytest.mark.parametrize("name", ["compressed.npz", "seven.mat"])
def test_shuffled_ragged_rows_are_split_by_function(tmp_path, monkeypatch, name):
    monkeypatch.setattr(scattered, "BLOCK_VALUES", 100)
    order = np.random.default_rng(0).permutation(60)[:50]
    arrays = {key: rows[order] for key, rows in zip(ROWS.values(), scattered_rows(), strict=True)}
    data = loaded(save(tmp_path, name, **arrays), **ROWS)
    assert (data.sizes["sample"], data.is_test.sum(), data.s.count()) == (10, 2, 50)
    assert_rows_kept_together(data)


def test_scattered_test_arrays_are_held_once_per_function(tmp_path):
    rows = *scattered_rows(), *scattered_rows(count=4, points=15, seed=1)
    path = save(tmp_path, **dict(zip((ROWS | TEST_ROWS).values(), rows, strict=True)))
    data = loaded(path, **ROWS, **TEST_ROWS)
    assert data.u.shape == (14, 12)
    assert_array_equal(data.s.count("point"), [6] * 10 + [15] * 4)
    assert_rows_kept_together(data)
    with pytest.raises(WidthlabError, match="test_output_grid must name"):
        loaded(path, **ROWS, test_input="X_test0", test_output="y_test")

import json

import numpy as np
import pytest
import xarray as xr
from data.saving import loaded, save, scattered_rows, smooth
from numpy.testing import assert_array_equal

from widthlab.data.checks import checked
from widthlab.data.readers import from_arrays
from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError


@pytest.fixture
def u():
    """Rows 0 to 71 train, 72 to 79 validate and 80 to 99 test."""
    return smooth(100, 32)


def check(u, s=None):
    arrays = {"input": u, "output": smooth(len(u), 32, seed=1) if s is None else s}
    data = checked(from_arrays(arrays, DataFile(file="made", split="last")))
    return data, json.loads(data.checks)


def test_clean_data_is_unchanged_and_earlier_findings_stay(u):
    data = from_arrays({"input": u, "output": u}, DataFile(file="made", split="last")).assign_attrs(
        checks='["Seen."]'
    )
    xr.testing.assert_identical(checked(data), data)


@pytest.mark.parametrize(
    "copy",
    [
        lambda u: u,
        lambda u: np.nextafter(u.astype(np.float32), np.float32(9)),
        lambda u: u.astype(np.float16),
        lambda u: u.round(2),
        np.vectorize(lambda value: float(f"{value:.2e}")),
    ],
)
def test_leaked_functions_leave_the_held_out_sets(u, copy):
    u[[85, 99, 73]] = copy(u[[3, 40, 5]])
    u[74] = copy(u[90])
    data, findings = check(u)
    assert_array_equal(data.u, np.delete(u, [73, 85, 90, 99], axis=0).astype(np.float32))
    assert [finding.split(" whose")[0] for finding in findings] == [
        "Removed 1 function from the validation set",
        "Removed 3 functions from the test set",
    ]


def test_close_functions_are_no_leak():
    amplitudes = np.random.default_rng(0).random((2000, 1))
    assert check(amplitudes * np.sin(np.linspace(0, 3, 32)))[1] == []
    shared_and_large = np.tile(1e6 * smooth(10, 32), (10, 1))
    assert check(np.stack([shared_and_large, 1e-6 * smooth(100, 32)], axis=-1))[1] == []


def test_a_wholly_leaked_test_set_is_an_error(u):
    u[80:] = u[:20]
    with pytest.raises(WidthlabError, match="No test function of made remains"):
        check(u)


def test_duplicates_are_reported_and_hide_no_leak(u):
    u[1:9] = u[0]
    u[90] = u[0].round(3)
    data, findings = check(u)
    assert data.is_test.sum() == 19
    assert findings[1] == "Kept 8 duplicate inputs within the training set."


def test_constant_channels_are_judged_on_the_training_set(u):
    constant = np.ones_like(u)
    constant[80:] = 2
    _, findings = check(np.stack([u, constant], axis=-1), constant)
    assert [finding.split(" is constant")[0] for finding in findings] == [
        "Channel 1 of the input",
        "The output",
    ]


def test_a_constant_channel_hides_no_leak(u):
    u[90] = u[40]
    assert check(np.stack([u, np.ones_like(u)], axis=-1))[0].is_test.sum() == 19


def test_stray_gaps_lose_their_functions_and_outputs_are_masked(u):
    s = u.copy()
    u[6, 8] = s[9] = s[5, 7] = np.nan
    u[85, 0], s[0, 3] = -np.inf, 1e300
    data, findings = check(u, s)
    assert_array_equal(data.u, np.delete(u, [6, 9, 85], axis=0))
    assert np.argwhere(~np.isfinite(data.s.values)).tolist() == [[0, 3], [5, 7]]
    assert not np.isinf(data.s).any()
    starts = ["Masked 34 NaN or infinite output values", "Removed 3 functions"]
    assert all(finding.startswith(start) for finding, start in zip(findings, starts, strict=True))


def test_the_padding_of_scattered_outputs_is_no_finding(tmp_path):
    functions, locations, values = (rows[3:] for rows in scattered_rows())
    data = loaded(save(tmp_path, input=functions, output_grid=locations, output=values))
    assert data.s.isnull().any()
    assert checked(data).checks == "[]"

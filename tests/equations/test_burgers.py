import json

import numpy as np
import pytest
import torch
from scipy.io import loadmat, savemat

from widthlab.data.equations.burgers import Burgers
from widthlab.data.equations.burgers_solver import resample, solve
from widthlab.errors import WidthlabError

FEW = {"samples": 6, "validation_samples": 1, "test_samples": 2}


def cole_hopf(initial, viscosity, time=1.0):
    """The exact solution on (0, 2π), for initial states of zero mean."""
    size = initial.shape[1]
    k = np.fft.rfftfreq(size, 1 / size)
    potential = np.fft.irfft(-1j * np.fft.rfft(initial) / np.where(k, k, np.inf), size)
    heat = np.fft.rfft(np.exp(-potential / (2 * viscosity))) * np.exp(-viscosity * k**2 * time)
    return -2 * viscosity * np.fft.irfft(1j * k * heat, size) / np.fft.irfft(heat, size)


def worst_error(found, exact):
    return (np.linalg.norm(found - exact, axis=-1) / np.linalg.norm(exact, axis=-1)).max()


def test_labels_against_cole_hopf():
    dataset = Burgers(source="generate", samples=60, validation_samples=0, test_samples=4).build()
    initial = resample(dataset.u.values.astype(float), 2048)
    assert worst_error(dataset.s.values, cole_hopf(initial, 0.1)[:, ::8]) < 1e-5


def test_a_coarse_grid_holds_point_values_of_the_same_functions():
    fine, coarse = (Burgers(source="generate", grid=grid, **FEW).build() for grid in (255, 15))
    np.testing.assert_allclose(coarse.s, fine.s[:, ::17], atol=1e-6)


def test_initial_states_have_the_published_spread():
    dataset = Burgers(source="generate", samples=600, grid=16).build()
    assert float(dataset.u.std()) == pytest.approx(0.594, rel=0.04)


def test_fourth_order_in_time():
    initial = np.sin(np.linspace(0, 2 * np.pi, 256, endpoint=False))[None]
    exact = cole_hopf(initial, 0.1)
    errors = [worst_error(solve(initial, 0.1, 2 * np.pi, 1, n), exact) for n in (20, 40, 80)]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 4, atol=0.25)


def test_reproduces_the_shock_of_raissi_et_al(shared_data):
    known = loadmat(shared_data / "burgers_shock.mat")
    state = -np.sin(np.pi * np.linspace(-1, 1, 255 * 16, endpoint=False))[None]
    for column in range(11, 100, 11):
        state = solve(state, 0.01 / np.pi, 2, 0.11, 220)
        assert worst_error(state[0, ::16], known["usol"][:255, column]) < 1e-5


def test_reproduces_the_trajectories_of_neuraloperator(shared_data):
    """Sixteen points do not fix an initial state's finest scales, which limits the agreement."""
    known = torch.load(shared_data / "burgers_train_16.pt", weights_only=True)["y"][:40].numpy()
    state = resample(known[:, 0].astype(float), 256)
    errors = []
    for time in range(1, 17):
        state = solve(state, 0.01, 1, 0.06, 30)
        errors.append(
            np.linalg.norm(state[:, ::16] - known[:, time]) / np.linalg.norm(known[:, time])
        )
    assert max(errors) < 1e-3


@pytest.fixture
def file(tmp_path):
    made = Burgers(source="generate", grid=512, **FEW).build()
    savemat(tmp_path / "b.mat", {"a": made.u.values, "u": made.s.values})
    return tmp_path / "b.mat"


def test_a_files_last_rows_are_held_out(file):
    dataset = Burgers(file=file, **FEW | {"samples": 100}).build()
    np.testing.assert_array_equal(dataset.s[dataset.is_test], loadmat(file)["u"][-2:, ::2])
    assert dataset.sizes["sample"] == 9
    assert dataset.attrs["source"] == "file b.mat"
    assert "6 are left for training" in dataset.attrs["checks"]


def test_a_wrong_stated_viscosity_is_reported_with_the_one_that_fits(file):
    dataset = Burgers(file=file, viscosity=0.01, **FEW).build()
    assert dataset.attrs["viscosity"] == pytest.approx(0.1, rel=0.01)
    finding = json.loads(dataset.attrs["checks"])[0]
    assert "0.01 misses by" in finding
    assert "ν = 0.1 fits" in finding


def test_a_file_of_another_equation_is_refused(file):
    arrays = loadmat(file)
    savemat(file, {"a": arrays["a"], "u": -arrays["u"]})
    with pytest.raises(WidthlabError, match="does not solve Burgers"):
        Burgers(file=file, **FEW).build()


def test_a_single_solution_is_no_data_set(shared_data):
    with pytest.raises(WidthlabError, match="not a Burgers data set"):
        Burgers(file=shared_data / "burgers_shock.mat").sizes()

import numpy as np
import xarray as xr
from scipy.integrate import cumulative_simpson

from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.data.equations.random_field import squared_exponential
from widthlab.data.layout import split


def test_labels_are_the_integrals_of_the_inputs():
    coarse, fine = (Antiderivative(samples=20, grid=grid).build() for grid in (100, 991))
    np.testing.assert_allclose(fine.u[:, ::10], coarse.u, atol=1e-6)
    exact = cumulative_simpson(fine.u.values.astype(float), x=fine.x.values, initial=0)[:, ::10]
    errors = np.linalg.norm(coarse.s - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert errors.max() < 1e-6


def test_inputs_have_the_stated_covariance():
    x = np.linspace(0, 1, 11)
    u = squared_exponential(Antiderivative(samples=100_000), 0.2).values(x)
    kernel = np.exp(-((x[:, None] - x) ** 2) / (2 * 0.2**2))
    np.testing.assert_allclose(u.T @ u / len(u), kernel, atol=0.02)


def test_held_out_functions_do_not_depend_on_the_training_set():
    small, large = (Antiderivative(samples=samples, grid=8).build() for samples in (5, 9))
    for name in ("validation", "test"):
        xr.testing.assert_allclose(split(small, name).u, split(large, name).u)
    assert len(np.unique(large.u, axis=0)) == large.sizes["sample"]

from collections import deque

import numpy as np
import pytest
from scipy.fft import dst, idst
from scipy.integrate import solve_ivp
from scipy.sparse import diags_array

from widthlab.data.equations.diffusion_reaction import DiffusionReaction, march
from widthlab.data.equations.random_field import squared_exponential
from widthlab.errors import WidthlabError

FEW = {"samples": 4, "validation_samples": 0, "test_samples": 1}


def manufactured_error(cells, steps, diffusivity=0.1, rate=1.0):
    """The error at t = 1 for s = sin(3t) sin(πx)."""
    shape = np.sin(np.pi * np.linspace(0, 1, cells + 1)[None, 1:-1])

    def forcing(t):
        s = np.sin(3 * t) * shape
        return 3 * np.cos(3 * t) * shape + diffusivity * np.pi**2 * s - rate * s**2

    final = deque(march(forcing, diffusivity, rate, steps), maxlen=1)[0]
    return np.abs(final - np.sin(3) * shape).max()


@pytest.mark.parametrize(
    "grids", [[(8, 2000), (16, 2000), (32, 2000)], [(4000, 40), (4000, 80), (4000, 160)]]
)
def test_second_order_in_space_and_in_time(grids):
    errors = [manufactured_error(*grid) for grid in grids]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 2, atol=0.1)


@pytest.mark.parametrize("keys", [{}, {"grid": 12, "times": 5}, {"diffusivity": 0.002}])
def test_labels_against_a_sine_series_with_adaptive_steps(keys):
    problem = DiffusionReaction(**FEW | keys)
    dataset = problem.build()
    stride = 1089 // (problem.grid - 1)
    x = np.linspace(0, 1, 1090)[1:-1]
    decay = problem.diffusivity * (np.pi * np.arange(1, len(x) + 1)) ** 2
    for u, label in zip(squared_exponential(problem, 0.2).values(x), dataset.s.values, strict=True):

        def slope(t, modes, u=u):
            return dst(problem.reaction_rate * idst(modes, 1) ** 2 + u, 1) - decay * modes

        modes = solve_ivp(
            slope, (0, 1), 0 * x, "BDF", dataset.t, jac=diags_array(-decay), rtol=1e-6, atol=1e-5
        ).y
        exact = np.pad(idst(modes.T, 1), [(0, 0), (1, 1)])[:, ::stride]
        assert np.linalg.norm(label - exact) / np.linalg.norm(exact) < 1e-3


def test_a_solution_that_blows_up_is_refused():
    with pytest.raises(WidthlabError, match="blows up"):
        DiffusionReaction(**FEW, reaction_rate=10).build()

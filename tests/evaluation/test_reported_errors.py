"""The held-out error of a real training is the error on fresh data, however the file was filled."""

import numpy as np
import pytest
from data.families import (
    noise,
    one_step_pairs,
    prepared,
    response,
    shuffled,
    sines,
    trajectories,
)
from evaluation.learning import error, learnt

from widthlab.data.layout import split


def held_out(folder, u, s, **keys):
    """The operator, and its error on the test set."""
    data = prepared(folder, u, s, **keys)
    operator, test = learnt(folder, data, "don", 32, steps=600), split(data, "test")
    return operator, error(operator(test.u.values), test.s.values)


def copies(made):
    u = made(np.repeat(sines(100), 5, axis=0))
    return u, response(u)


FRESH = sines(500, seed=1)


@pytest.mark.parametrize(
    ("stored", "fresh"),
    [
        (one_step_pairs(trajectories()), one_step_pairs(trajectories(40, seed=1))),
        (copies(lambda u: u + 0.01 * noise(u)), (FRESH, response(FRESH))),
        (copies(lambda u: (u + 0.01 * noise(u)).round(1)), (FRESH, response(FRESH))),
    ],
    ids=["steps", "noisy copies", "rounded copies"],
)
def test_related_functions_do_not_flatter(tmp_path, stored, fresh):
    operator, reported = held_out(tmp_path, *shuffled(*stored))
    assert 0.5 < reported / error(operator(fresh[0]), fresh[1]) < 2


@pytest.mark.parametrize("keys", [{}, {"samples": 100}], ids=str)
def test_a_sorted_sweep_is_as_good_as_a_shuffled_one(tmp_path, keys):
    u = 0.2 * sines(500, 3) + np.linspace(0.2, 3, 500)[:, None]
    pair = u, np.sin(2 * u) + 2
    in_order, mixed = (held_out(tmp_path, *arrays, **keys)[1] for arrays in (pair, shuffled(*pair)))
    assert 0.5 < in_order / mixed < 2


def test_a_crashed_solver_costs_only_its_functions(tmp_path):
    u = sines(400, 8)
    crashed = response(u)
    crashed[3:280:10] = 0
    assert held_out(tmp_path, u, crashed)[1] < 1.25 * held_out(tmp_path, u, response(u))[1]

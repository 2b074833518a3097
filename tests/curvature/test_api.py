"""The public measurements, against matrices whose answers are known."""

import numpy as np
import pytest
import torch
from torch import nn

from widthlab.curvature import Hessian, cone_curvature, mean_gradient_sq, top_eigenvalue
from widthlab.errors import WidthlabError


def quadratic(matrix):
    matrix = torch.as_tensor(matrix, dtype=torch.float64)
    point = torch.ones(len(matrix), dtype=torch.float64, requires_grad=True)
    return [point], lambda: point @ matrix @ point / 2


def symmetric(size, seed):
    entries = np.random.default_rng(seed).normal(size=(size, size))
    return entries + entries.T


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_top_eigenvalue_of_a_network_is_the_dense_one(dtype, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2)).double()
    inputs, targets = torch.randn(20, 3).double(), torch.randn(20, 2).double()

    def loss_at(flat):
        first, bias, second, offset = flat.split([24, 8, 16, 2])
        hidden = torch.tanh(inputs @ first.view(8, 3).T + bias)
        return (hidden @ second.view(2, 8).T + offset - targets).square().mean()

    dense = torch.autograd.functional.hessian(
        loss_at, nn.utils.parameters_to_vector(model.parameters())
    )
    model.to(device, dtype)
    inputs, targets = inputs.to(device, dtype), targets.to(device, dtype)
    state = torch.get_rng_state()
    with torch.no_grad():
        found = top_eigenvalue(model, lambda: (model(inputs) - targets).square().mean())
    assert found.converged
    assert found.value == pytest.approx(torch.linalg.eigvalsh(dense)[-1].item(), rel=1e-6)
    assert all(parameter.grad is None for parameter in model.parameters())
    assert torch.equal(state, torch.get_rng_state())


def test_top_eigenvalue_is_the_largest_not_the_largest_in_magnitude():
    assert top_eigenvalue(*quadratic(np.diag([-9.0, 1, 2]))).value == pytest.approx(2)


def test_complex_unused_linear_and_frozen_parameters():
    complex_, unused, linear, frozen = (
        torch.tensor([1 + 2j], requires_grad=True),
        torch.ones(2, requires_grad=True),
        torch.ones(1, requires_grad=True),
        torch.ones(5),
    )
    hessian = Hessian(
        [complex_, unused, linear, frozen],
        lambda: (complex_.real**2 + 3 * complex_.imag**2 + linear).sum(),
    )
    assert hessian(torch.ones(5)).tolist() == [2, 6, 0, 0, 0]
    flat = top_eigenvalue([linear], linear.sum)
    assert (flat.value, flat.converged) == (0, True)


def test_a_large_null_space_does_not_hide_negative_curvature():
    spectrum, axis = torch.zeros(2, 400_000).double()
    spectrum[:2], axis[0] = torch.tensor([1, -0.01]), 1
    point = torch.ones_like(axis, requires_grad=True)
    found = cone_curvature([point], lambda: spectrum @ point**2 / 2, axis, 0.5)
    assert found.value == pytest.approx(0.25 - 0.75 * 0.01)


def test_what_did_not_converge_says_so():
    problem, axis = quadratic(symmetric(100, 0)), torch.ones(100).double()
    assert not top_eigenvalue(*problem, max_products=3).converged
    assert not cone_curvature(*problem, axis, max_products=3).converged
    diverged = quadratic(np.full((100, 100), np.nan))
    for estimate in (top_eigenvalue(*diverged), cone_curvature(*diverged, axis)):
        assert np.isnan(estimate.value)
        assert not estimate.converged


def test_mean_gradient_of_a_linear_model():
    model, inputs = nn.Linear(2, 1), torch.tensor([[1.0, 2], [3, 6]])
    assert mean_gradient_sq(model, lambda: model(inputs)).value == pytest.approx(2**2 + 4**2 + 1)


@pytest.mark.parametrize("kappa", [0.1, 0.5, 0.9])
def test_cone_curvature_in_the_exact_case(kappa):
    matrix, axis = np.diag([2.0, -1, -1]), torch.tensor([1.0, 0, 0]).double()
    found = cone_curvature(*quadratic(matrix), axis, kappa)
    direction = found.direction().numpy()
    assert found.converged
    assert found.value == pytest.approx(3 * kappa**2 - 1, abs=1e-9)
    assert direction @ matrix @ direction == pytest.approx(found.value, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kappa", [0.2, 0.8])
def test_cone_curvature_against_a_search_of_the_sphere(seed, kappa):
    matrix = symmetric(3, seed)
    height, angle = np.meshgrid(np.linspace(kappa, 1, 300), np.linspace(0, 2 * np.pi, 1500))
    radius = np.sqrt(1 - height**2)
    cap = np.stack([height, radius * np.cos(angle), radius * np.sin(angle)], axis=-1)
    searched = ((cap @ matrix) * cap).sum(-1).min()
    found = cone_curvature(*quadratic(matrix), torch.tensor([-3.0, 0, 0]).double(), kappa)
    direction = found.direction().numpy()
    assert searched - 2e-4 <= found.value <= searched + 1e-9
    assert abs(direction[0]) >= kappa - 1e-12
    assert direction @ matrix @ direction == pytest.approx(found.value, abs=1e-8)


def test_bad_arguments_are_named():
    (point,), loss = quadratic(np.eye(2))
    for attempt, message in [
        (lambda: top_eigenvalue([point.detach()], loss), "requires_grad"),
        (lambda: top_eigenvalue([point], lambda: point), "one number"),
        (lambda: top_eigenvalue(nn.Linear(1, 1).half(), loss), "float16"),
        (lambda: cone_curvature([point], loss, point.detach(), 1.5), "kappa is 1.5"),
        (lambda: cone_curvature([point], loss, torch.zeros(2)), "non-zero"),
    ]:
        with pytest.raises(WidthlabError, match=message):
            attempt()

"""Every quantity of the theory study against dense float64 matrices.

The reference is the paper's equations typed out: a complex DFT, and R in its own basis.
"""

from functools import cache
from math import sqrt

import numpy as np
import pytest
import torch
from scipy.optimize import minimize, minimize_scalar
from torch.func import grad, hessian, jacrev

from widthlab.data.equations.cosines import Cosines
from widthlab.studies.theory.measurement.job import records
from widthlab.studies.theory.measurement.networks import build
from widthlab.studies.theory.measurement.samples import encode
from widthlab.studies.theory.settings import (
    Descent,
    PaperReading,
    Subsample,
    TheoryDon,
    TheoryFno,
    TheoryJob,
)

WIDTH, KAPPA, STEPS = 8, 0.5, 20
CASES = [
    ("don", "tanh", "input", "unitary"),
    ("don", "softplus", "width", "unitary"),
    ("fno", "tanh", "input", "unitary"),
    ("fno", "softplus", "width", "unitary"),
    ("fno", "tanh", "width", "literal"),
]
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")


def spectral(matrices):
    return torch.linalg.matrix_norm(matrices, 2).max().item()


def dense_cone(matrix, axis, kappa=KAPPA):
    unit = axis / axis.norm()
    constraint = torch.outer(unit, unit) - kappa**2 * torch.eye(len(unit), dtype=unit.dtype)
    scale = spectral(matrix)
    best = minimize_scalar(
        lambda root: -torch.linalg.eigvalsh(matrix - scale * root**2 * constraint)[0].item(),
        bracket=(0.5, 1),
        tol=1e-10,
    )
    return -best.fun


class Paper:
    def __init__(self, job, samples):
        self.job, self.samples = job, samples
        self.phi = torch.tanh if job.reading.activation == "tanh" else lambda z: z.exp().log1p()
        unitary = torch.fft.fft(torch.eye(WIDTH, dtype=torch.float64), norm="ortho")
        self.dft = unitary * (sqrt(WIDTH) if job.reading.dft == "literal" else 1)
        self.hartley = unitary.real - unitary.imag
        self.shapes = [tensor.shape for tensor in build(job, samples).parameters()]

    def weights_of(self, network):
        return torch.cat(
            [
                (self.hartley @ tensor @ self.hartley if name[-1] == "R" else tensor).flatten()
                for name, tensor in network.named_parameters()
            ]
        ).detach()

    def split(self, theta):
        parts = theta.split([shape.numel() for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def first(self, weight, rows):
        divisor = WIDTH if self.job.reading.first_layer == "width" else rows.shape[-1]
        return self.phi(rows @ weight.T / sqrt(divisor))

    def fourier_layer(self, weight, fourier, rows):
        matrix = weight + (self.dft.conj().T @ (fourier + 0j) @ self.dft).real
        return self.phi(rows @ matrix.T / sqrt(WIDTH))

    def hidden(self, theta):
        w1, w2, r2, w3, r3, _ = self.split(theta)
        rows = [torch.cat([u, y]) for u in self.samples.functions for y in self.samples.locations]
        one = self.first(w1, torch.stack(rows))
        two = self.fourier_layer(w2, r2, one)
        return one, two, self.fourier_layer(w3, r3, two)

    def tower(self, theta, which):
        w1, w2, w3 = self.split(theta)[3 * which : 3 * which + 3]
        rows = (self.samples.functions, self.samples.locations)[which]
        return self.phi(self.first(w1, rows) @ w2.T / sqrt(WIDTH)) @ w3.T / sqrt(WIDTH)

    def predict(self, theta):
        if self.job.model == "don":
            return (self.tower(theta, 0) @ self.tower(theta, 1).T).flatten()
        return self.hidden(theta)[-1] @ self.split(theta)[-1][0] / sqrt(WIDTH)

    def loss(self, theta):
        return (self.predict(theta) - self.samples.targets.flatten()).square().mean()

    def predictors(self, theta):
        """The largest |f|, ‖∇f‖ and ‖∇²f‖ of each network."""
        towers = [lambda theta, which=which: self.tower(theta, which).flatten() for which in (0, 1)]
        return [
            (
                f(theta).abs().max().item(),
                jacrev(f)(theta).norm(dim=1).max().item(),
                torch.linalg.eigvalsh(hessian(f)(theta)).abs().max().item(),
            )
            for f in (towers if self.job.model == "don" else [self.predict])
        ]


@cache
def measured(case):
    model, activation, first_layer, dft = case
    job = TheoryJob(
        reading=PaperReading(activation=activation, first_layer=first_layer, dft=dft),
        network=TheoryDon(outputs=2) if model == "don" else TheoryFno(sigma_w=0.6, sigma_r=0.4),
        width=WIDTH,
        seed=0,
        subsample=Subsample(functions=3, sensors=2, points=2),
        descents={},
    )
    samples = encode(Cosines(samples=3).build(), job.subsample)
    network, paper = build(job, samples), Paper(job, samples)
    weights, values = {}, {}
    for step, record in records(network, job, Descent(checkpoints=(1, STEPS))):
        weights.setdefault(step, paper.weights_of(network))
        values.setdefault(step, {}).setdefault(record.quantity, []).append(record.value)
        assert record.converged
    return paper, weights, values


def agree(values, expected):
    for quantity, value in expected.items():
        assert values[quantity] == pytest.approx(np.ravel(value), rel=1e-6, abs=1e-12), quantity


@pytest.mark.parametrize("step", [0, STEPS])
@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_curvature(case, step):
    paper, weights, values = measured(case)
    theta = weights[step]
    loss, matrix = paper.loss(theta).item(), hessian(paper.loss)(theta)
    axis, bounds = jacrev(paper.predict)(theta).mean(0), paper.predictors(theta)
    cone = lower = upper = dense_cone(matrix, axis)
    if case[0] == "fno":
        penalty = 2 * sqrt(loss) * bounds[0][2]
        beta = 2 * bounds[0][1] ** 2 + penalty
    else:
        (f, df, ddf), (g, dg, ddg) = bounds
        penalty = 2 * sqrt(loss) * 2 * (g * ddf + f * ddg)
        beta = 4 * 2**2 * (g * df + f * dg) ** 2 + 2 * sqrt(loss) * 2 * df * dg + penalty
        slopes = 2 * (paper.predict(theta).view(3, 2) - paper.samples.targets) / 6
        branch, trunk = (jacrev(paper.tower)(theta, which) for which in (0, 1))
        cross = torch.einsum("ij,ikp,jkq->pq", slopes, branch, trunk)
        lower = max(cone, *(dense_cone(matrix - mu * (cross + cross.T), axis) for mu in (0.5, 1)))
        split = sum(shape.numel() for shape in paper.shapes[:3])
        upper = min(
            dense_cone(matrix[own, own], axis[own], kappa)
            for own in (slice(split), slice(split, None))
            if (kappa := KAPPA * axis.norm() / axis[own].norm()) < 1
        )
    largest = np.max(bounds, axis=0)
    expected = {
        "loss": loss,
        "predictor_value": largest[0],
        "predictor_gradient": largest[1],
        "predictor_hessian": largest[2],
        "mean_gradient_sq": (axis @ axis).item(),
        "loss_hessian_max": torch.linalg.eigvalsh(matrix)[-1].item(),
        "cone_curvature": cone,
        "alpha_lower": lower,
        "alpha_upper": upper,
        "curvature_penalty": penalty,
        "alpha_plug_in": 2 * KAPPA**2 * (axis @ axis).item() - penalty,
        "beta_plug_in": beta,
    }
    agree(values[step], expected)
    # A short secant tends to the curvature, so this finds a direction that is not the flattest.
    assert values[step]["secant_0.001"] == pytest.approx([upper], abs=2e-3 * spectral(matrix))


@pytest.mark.parametrize("case", CASES[2:], ids="-".join)
def test_distances_and_lemmas(case):
    paper, weights, values = measured(case)
    theta, root = weights[STEPS], sqrt(WIDTH)
    distances = [spectral(change) for change in paper.split(theta - weights[0])]
    rho_w, rho_r = max(distances[i] for i in (0, 1, 3)), max(distances[i] for i in (2, 4))
    gamma, offset = 1 + (rho_w + rho_r) / root, paper.phi(torch.zeros(()).double()).item()
    w1, w2, r2, w3, r3, _ = paper.split(theta)
    bound_w, bound_r, hidden = 0.6 * root + rho_w, 0.4 * root + rho_r, paper.hidden(theta)
    jacobian = torch.vmap(jacrev(paper.fourier_layer, argnums=2), (None, None, 0))
    scaled = [w1 / bound_w, w2 / bound_w, r2 / bound_r, w3 / bound_w, r3 / bound_r]
    expected = {
        "distance_from_init": distances,
        "hidden_radius": rho_w + rho_r,
        "output_radius": distances[-1],
        "weight_over_bound": [spectral(matrix) for matrix in scaled],
        "output_over_bound": [
            rows.norm(dim=1).max() / root / (gamma**n + offset * sum(gamma**i for i in range(n)))
            for n, rows in enumerate(hidden, start=1)
        ],
        "jacobian_over_bound": [
            spectral(jacobian(w2, r2, hidden[0])) / gamma,
            spectral(jacobian(w3, r3, hidden[1])) / gamma,
        ],
    }
    agree(values[STEPS], expected)


@pytest.mark.parametrize("case", CASES[1:4], ids="-".join)
def test_hessian_far_from_initialisation(case):
    paper, weights, values = measured(case)
    radius = sqrt(WIDTH) / (2 if case[0] == "don" else 4)
    shifts = [
        -slope * radius / spectral(slope) * (len(slope) == WIDTH)
        for slope in paper.split(grad(paper.loss)(weights[0]))
    ]
    far = weights[0] + torch.cat([shift.flatten() for shift in shifts])
    agree(values[0], {"predictor_hessian_far": np.max(paper.predictors(far), axis=0)[2]})


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_a_step_is_plain_gradient_descent(case):
    paper, weights, values = measured(case)
    stepped = weights[0] - grad(paper.loss)(weights[0]) / values[0]["beta_step"][0]
    assert torch.allclose(weights[1], stepped, rtol=0, atol=1e-12)
    agree(values[0], {"decrease": 1 - paper.loss(stepped) / paper.loss(weights[0])})
    betas = [values[step]["beta_step"][0] for step in values]
    assert betas == sorted(betas)
    assert all(each["beta_step"] >= each["loss_hessian_max"] for each in values.values())


def test_theorem_1_brackets_a_constrained_minimisation():
    paper, weights, values = measured(CASES[3])
    theta, found = weights[STEPS], {name: each[0] for name, each in values[STEPS].items()}
    axis, loss = jacrev(paper.predict)(theta).mean(0).numpy(), paper.loss(theta).item()
    axis /= np.linalg.norm(axis)

    def objective(shift):
        slope, value = torch.func.grad_and_value(paper.loss)(theta + torch.from_numpy(shift))
        return value.item(), slope.numpy()

    def constraints(sign):
        return {
            "type": "ineq",
            "fun": lambda d: [sign * axis @ d - KAPPA * np.linalg.norm(d), 1 - d @ d],
            "jac": lambda d: [sign * axis - KAPPA * d / np.linalg.norm(d), -2 * d],
        }

    infimum = min(
        minimize(
            objective, sign * 1e-3 * axis, jac=True, constraints=constraints(sign), tol=1e-13
        ).fun
        for sign in (1, -1)
    )
    promised = found["alpha_step"] / found["beta_step"] * (loss - infimum) / loss
    assert 0.5 * promised < found["promised_decrease_lower"] <= promised * (1 + 1e-4)
    assert promised <= found["promised_decrease_upper"] < 2 * promised

"""The assumptions, the distance from initialisation and the layer-wise bounds of Lemmas 5 to 7."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from widthlab.curvature.hessian import flatten
from widthlab.curvature.lanczos import Estimate
from widthlab.studies.theory.measurement.networks import (
    ACTIVATIONS,
    Chain,
    TheoryNetwork,
    standard_deviation,
)
from widthlab.studies.theory.measurement.predictors import largest_norm, predictor_bounds
from widthlab.studies.theory.measurement.record import Record, moved
from widthlab.studies.theory.settings import Measuring, TheoryFno, TheoryJob


class Matrix(NamedTuple):
    name: str
    letter: str
    """W or R in a hidden layer, v for the last."""
    values: Float[Tensor, "out in"]

    def norm(self) -> float:
        """The norm that defines the ball: spectral, but row by row in the last layer."""
        if self.letter == "v":
            return float(self.values.norm(dim=1).max())
        if not self.values.any():
            return 0.0
        return sqrt(torch.linalg.eigvalsh(self.values.T @ self.values)[-1])


def matrices(network: TheoryNetwork) -> list[Matrix]:
    """A copy of the weights, in the order of `parameters()`."""
    found = []
    for name, chain in network.chains.items():
        for number, layer in enumerate(chain.layers, start=1):
            for letter, values in layer.named_parameters():
                role = "v" if layer is chain.layers[-1] else letter
                found.append(Matrix(f"{name}.{letter}{number}", role, values.detach().clone()))
    return found


def assumptions(network: TheoryNetwork, job: TheoryJob) -> Iterator[Record]:
    """Assumptions 2, 3, 5 and 6, measured on the network as built."""
    grid = torch.linspace(-10, 10, 20_001, dtype=torch.float64, requires_grad=True)
    phi = ACTIVATIONS[job.reading.activation]
    (slope,) = torch.autograd.grad(phi(grid).sum(), grid, create_graph=True)
    (bend,) = torch.autograd.grad(slope.sum(), grid)
    yield Record("activation_slope", slope.abs().max().item())
    yield Record("activation_curvature", bend.abs().max().item())

    weights = matrices(network)
    unit_norms = [matrix.values.square().sum(1) for matrix in weights if matrix.letter == "v"]
    unit_norms += [chain.inputs.square().mean(1) for chain in network.chains.values()]
    yield Record("norm_error", float((torch.cat(unit_norms) - 1).abs().max()))
    standard = flatten(
        matrix.values / standard_deviation(job.network.sigma_of(matrix.letter), job.width)
        for matrix in weights
        if matrix.letter != "v"
    )
    yield Record("variance_z", float(standard.square().mean() - 1) * sqrt(len(standard) / 2))


def neighbourhood(
    network: TheoryNetwork, initial: list[Matrix], job: TheoryJob
) -> Iterator[Record]:
    """The smallest ball around `initial` that holds the weights, and the FNO's bounds in it."""
    weights, radii = matrices(network), dict.fromkeys("WRv", 0.0)
    for now, first in zip(weights, initial, strict=True):
        distance = now._replace(values=now.values - first.values).norm()
        radii[now.letter] = max(radii[now.letter], distance)
        yield Record("distance_from_init", distance, layer=now.name)
    yield Record("hidden_radius", radii["W"] + radii["R"])
    yield Record("output_radius", radii["v"])
    if isinstance(job.network, TheoryFno):  # the paper has such lemmas for no other network
        (chain,) = network.chains.values()
        yield from _lemmas(job.network, chain, weights, radii, job)


def _lemmas(
    fno: TheoryFno, chain: Chain, weights: list[Matrix], radii: dict[str, float], job: TheoryJob
) -> Iterator[Record]:
    """Lemmas 5 to 7, in the ball of these radii."""
    root = sqrt(job.width)
    for matrix in weights[:-1]:
        bound = fno.sigma_of(matrix.letter) * root + radii[matrix.letter]
        yield Record("weight_over_bound", matrix.norm() / bound, layer=matrix.name)
    gamma = fno.sigma_w + fno.sigma_r + (radii["W"] + radii["R"]) / root
    offset = abs(float(chain.phi(torch.zeros(()).double())))
    yield from _layer_bounds(chain, gamma, offset, job.measuring)
    printed = (1 + gamma**fno.depth) * (1 + fno.depth * offset) * (1 + radii["v"])
    yield Record("printed_gradient_bound", printed * sqrt(2 * (fno.depth + 1)) / root)
    yield Record("failure_probability", 2 * (fno.depth + 2) / job.width)


def far_hessian(
    network: TheoryNetwork, slopes: Float[Tensor, "parameter"], job: TheoryJob
) -> Record:
    """The predictor's Hessian with the hidden layers moved downhill to a radius of √m/2.

    Remarks 5 and 7 say that its bound survives in a ball that grows like this.
    """
    weights = matrices(network)
    radius = sqrt(job.width) / 2 / len({matrix.letter for matrix in weights} - {"v"})
    parts = slopes.split([matrix.values.numel() for matrix in weights])
    downhill = [
        matrix._replace(values=-part.view_as(matrix.values))
        for matrix, part in zip(weights, parts, strict=True)
    ]
    shift = flatten(
        matrix.values * (0 if matrix.letter == "v" else radius / (matrix.norm() or 1))
        for matrix in downhill
    )
    with moved(network, shift):
        found = [predictor_bounds(each, job.measuring).hessian for each in network.chains.values()]
    largest, converged = max(each.value for each in found), all(each.converged for each in found)
    return Record("predictor_hessian_far", largest, converged)


def _layer_bounds(
    chain: Chain, gamma: float, offset: float, measuring: Measuring
) -> Iterator[Record]:
    signal, height = chain.inputs, 1.0
    for number, layer in enumerate(chain.layers[:-1], start=1):
        result = layer(signal).detach().requires_grad_()
        (slopes,) = torch.autograd.grad(chain.phi(result).sum(), result)
        signal, height = chain.phi(result.detach()), gamma * height + offset
        largest = float(signal.square().mean(1).max().sqrt())
        yield Record("output_over_bound", largest / height, layer=f"fno.{number}")
        if number > 1:
            norm = _jacobian_norm(layer.scale * layer.unscaled().detach(), slopes, measuring)
            yield Record("jacobian_over_bound", norm.value / gamma, norm.converged, f"fno.{number}")


def _jacobian_norm(
    matrix: Float[Tensor, "out in"], slopes: Float[Tensor, "row out"], measuring: Measuring
) -> Estimate:
    """The largest ‖diag(φ′)·A‖₂ over the rows."""
    outer = matrix @ matrix.T
    start = torch.randn(slopes.shape, generator=torch.Generator().manual_seed(0)).double()
    squared = largest_norm(lambda rows: slopes * ((slopes * rows) @ outer), start, measuring)
    return replace(squared, value=sqrt(squared.value))

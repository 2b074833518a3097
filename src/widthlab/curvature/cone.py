"""Restricted strong convexity at a point: the least curvature within a cone of directions.

For a unit axis g, the least dᵀHd over unit d with |gᵀd| ≥ κ is, by the S-lemma,

    max over t ≥ 0 of λ_min(H − t(ggᵀ − κ²I))  =  max over μ ≤ λ_min(H) of μ + κ² / gᵀ(H − μI)⁻¹g.

One Lanczos recurrence from a random vector finds λ_min(H), and one from g gives the fraction for
every μ at once. The flattest direction is (H − μI)⁻¹g, plus H's lowest eigenvector if μ = λ_min.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.linalg import eigh_tridiagonal
from scipy.optimize import brentq
from torch import Tensor
from torch.nn.functional import normalize

from widthlab.curvature.hessian import Closure, Hessian, Parameters, Vector, gradient, trainable
from widthlab.curvature.lanczos import MAX_PRODUCTS, TOLERANCE, Estimate, Step, lanczos
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class ConeCurvature(Estimate):
    direction: Callable[[], Vector] = field(kw_only=True, repr=False)
    """Returns the flattest unit direction, at the cost of running the recurrence again."""


class _Flattest(NamedTuple):
    value: float
    mu: float
    coordinates: Float[np.ndarray, "step"]
    """The part of the unit direction that lies in the Krylov space of the axis."""
    needs_lowest: bool
    """Whether the rest lies along the lowest eigenvector, which that space has missed."""


def mean_gradient(parameters: Parameters, predict: Closure) -> Vector:
    """∇Ḡ: the gradient of the mean of all that `predict()` returns."""
    with torch.enable_grad():
        return gradient(predict().mean(), trainable(parameters))


def mean_gradient_sq(parameters: Parameters, predict: Closure) -> Estimate:
    """‖∇Ḡ‖², the leading term of α."""
    value = mean_gradient(parameters, predict).square().sum()
    return Estimate(value.item(), converged=bool(value.isfinite()))


def cone_curvature(
    parameters: Parameters,
    loss: Closure,
    axis: Vector,
    kappa: float = 0.5,
    *,
    tolerance: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
) -> ConeCurvature:
    """The local α: the least dᵀHd over unit d with |cos(d, axis)| ≥ κ, for the Hessian of `loss()`.

    Each of the two recurrences stops at a relative residual of `tolerance`, or after
    `max_products`.
    """
    hessian = Hessian(parameters, loss)
    noise = hessian.random_vector()
    if not 0 < kappa < 1:
        raise WidthlabError(f"kappa is {kappa}, but a cosine between 0 and 1 is needed.")
    if axis.shape != noise.shape or not axis.any():
        raise WidthlabError(f"The cone's axis must be a non-zero vector of {len(noise)} entries.")
    unmeasurable = ConeCurvature(nan, False, direction=lambda: torch.full_like(axis, nan))

    bottom = None
    for bottom in islice(lanczos(hessian, noise), max_products):
        lowest = bottom.eigenvalue(0, tolerance)
        if lowest.converged:
            break
    if bottom is None:
        return unmeasurable

    norm, step = bottom.norm(), None
    for step in islice(lanczos(hessian, axis), max_products):
        flattest = _flattest(step, lowest.value, norm, kappa)
        residual = abs(step.couplings[-1] * flattest.coordinates[-1])
        if settled := step.settled(flattest.mu, residual, tolerance):
            break
    if step is None:
        return unmeasurable

    def direction() -> Vector:
        found = _combination(hessian, axis, flattest.coordinates)
        if flattest.needs_lowest:
            weights = eigh_tridiagonal(bottom.diagonal, bottom.couplings[:-1])[1][:, 0]
            eigenvector = _unit(_combination(hessian, noise, weights))
            found -= (found @ eigenvector) * eigenvector
            found += (1 - found @ found).clamp(min=0).sqrt() * eigenvector
        return nearest_in_cone(found, axis, kappa)

    converged, products = lowest.converged and settled, bottom.products + step.products
    return ConeCurvature(flattest.value, converged, products, direction=direction)


def nearest_in_cone(vector: Vector, axis: Vector, kappa: float) -> Vector:
    """The unit vector with |cos(·, axis)| ≥ κ at the smallest angle to `vector`."""
    vector, axis = _unit(vector), _unit(axis)
    cosine = float(vector @ axis)
    if abs(cosine) >= kappa:
        return vector
    across = _unit(vector - cosine * axis)
    return (kappa if cosine >= 0 else -kappa) * axis + sqrt(1 - kappa**2) * across


def _flattest(step: Step, lowest: float, norm: float, kappa: float) -> _Flattest:
    values, vectors = eigh_tridiagonal(step.diagonal, step.couplings[:-1])
    lowest, axis, scale = min(lowest, values[0]), vectors[0], norm or 1.0

    def solution(log_gap: float) -> Float[np.ndarray, "step"]:
        """(H − μI)⁻¹g in the eigenbasis, for μ at a distance exp(log_gap) below λ_min."""
        return axis / (values - lowest + scale * np.exp(log_gap))

    def spare_cosine(log_gap: float) -> float:
        solved = solution(log_gap)
        return float(axis @ solved / np.linalg.norm(solved)) - kappa

    # The cosine grows with the gap, and the maximum is where it reaches κ.
    nearest, farthest = -30.0, 30.0
    inside = spare_cosine(nearest) >= 0
    log_gap = nearest if inside else brentq(spare_cosine, nearest, farthest)
    solved, mu = solution(log_gap), float(lowest - scale * np.exp(log_gap))
    value = mu + float(kappa**2 / (axis @ solved))
    if inside and values[0] - lowest <= 1e-9 * scale and abs(axis[0]) >= kappa:
        return _Flattest(value, mu, vectors[:, 0], needs_lowest=False)
    return _Flattest(value, mu, vectors @ solved * (kappa / (axis @ solved)), needs_lowest=inside)


def _combination(hessian: Hessian, start: Vector, weights: Float[np.ndarray, "step"]) -> Vector:
    total = torch.zeros_like(start)
    for weight, step in zip(weights, lanczos(hessian, start), strict=False):
        total.add_(step.vector, alpha=weight)
    return total


def _unit(vector: Float[Tensor, "size"]) -> Float[Tensor, "size"]:
    return normalize(vector, dim=0, eps=torch.finfo(vector.dtype).tiny)

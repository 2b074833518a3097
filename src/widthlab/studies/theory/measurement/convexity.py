"""Restricted strong convexity and smoothness at one point (Theorems 2 to 5)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from widthlab.curvature.cone import ConeCurvature, cone_curvature, mean_gradient
from widthlab.curvature.hessian import Closure, Vector, gradient
from widthlab.curvature.lanczos import Estimate, top_eigenvalue
from widthlab.studies.theory.measurement.networks import TheoryNetwork
from widthlab.studies.theory.measurement.predictors import predictor_bounds
from widthlab.studies.theory.measurement.record import Record, loss_at, recorded
from widthlab.studies.theory.settings import Measuring

SECANT_LENGTHS = (0.001, 0.1, 1.0)
"""The longest is ρ₂, the radius of the set N_t."""


class Cone(NamedTuple):
    """Directions in one chain's weights that lie in Q_κ: those within `kappa` of its own ∇Ḡ."""

    parameters: Sequence[Tensor]
    span: slice
    kappa: float


@dataclass(frozen=True)
class Point:
    """A network at its present weights. Each quantity is computed when first asked for."""

    network: TheoryNetwork
    measuring: Measuring

    @cached_property
    def loss(self) -> float:
        return self.network.loss().item()

    @cached_property
    def gradient(self) -> Vector:
        return gradient(self.network.loss(), list(self.network.parameters()))

    @cached_property
    def axis(self) -> Vector:
        return mean_gradient(self.network, self.network)

    @cached_property
    def beta(self) -> Estimate:
        return top_eigenvalue(self.network, self.network.loss, **self._stopping)

    @cached_property
    def cones(self) -> list[Cone]:
        """All of Definition 3's set; of Definition 2's, the parts where every cross term is 0."""
        cones, start = [], 0
        for chain in self.network.chains.values():
            parameters = list(chain.parameters())
            span = slice(start, start := start + sum(tensor.numel() for tensor in parameters))
            share = float(self.axis[span].norm() / self.axis.norm())
            if share > self.measuring.kappa:
                cones.append(Cone(parameters, span, self.measuring.kappa / share))
        return cones

    @cached_property
    def plain(self) -> ConeCurvature:
        """The least curvature under the cosine condition alone."""
        return self._curvature(self.network.loss, self._whole)

    @cached_property
    def alpha_lower(self) -> Estimate:
        """No direction in Q_κ is flatter."""
        bounds = [self._curvature(scalar, self._whole) for scalar in self.network.relaxations()]
        return max([self.plain, *bounds], key=lambda bound: (bound.converged, bound.value))

    @cached_property
    def flattest(self) -> tuple[ConeCurvature, Cone] | None:
        """The flattest direction known to lie in Q_κ. A DON may have none if κ > 1/√2."""
        if len(self.network.chains) == 1:
            return self.plain, self._whole
        found = [(self._curvature(self.network.loss, cone), cone) for cone in self.cones]
        return min(found, key=lambda pair: pair[0].value, default=None)

    @cached_property
    def secants(self) -> dict[float, Estimate]:
        """By length, the α at which equation 8 is an equality along the flattest direction."""
        if self.flattest is None:
            return {}
        curvature, cone = self.flattest
        direction = self.embedded(curvature.direction(), cone)

        def secant(length: float) -> float:
            linear = self.loss + length * float(self.gradient @ direction)
            return 2 * (loss_at(self.network, length * direction) - linear) / length**2

        return {
            length: Estimate(min(secant(length), secant(-length)), curvature.converged)
            for length in SECANT_LENGTHS
        }

    def embedded(self, part: Float[Tensor, "span"], cone: Cone) -> Vector:
        whole = torch.zeros_like(self.axis)
        whole[cone.span] = part
        return whole

    @property
    def _whole(self) -> Cone:
        return Cone(list(self.network.parameters()), slice(None), self.measuring.kappa)

    def _curvature(self, loss: Closure, cone: Cone) -> ConeCurvature:
        axis = self.axis[cone.span]
        return cone_curvature(cone.parameters, loss, axis, cone.kappa, **self._stopping)

    @property
    def _stopping(self) -> dict[str, Any]:
        return self.measuring.model_dump(exclude={"kappa"})


def convexity(point: Point) -> Iterator[Record]:
    """α and β as measured, and as the theorems give them from measured constants."""
    bounds = [predictor_bounds(chain, point.measuring) for chain in point.network.chains.values()]
    converged = all(bound.hessian.converged for bound in bounds)
    yield Record("loss", point.loss)
    yield Record("predictor_value", max(bound.value for bound in bounds))
    yield Record("predictor_gradient", max(bound.gradient for bound in bounds))
    yield Record("predictor_hessian", max(bound.hessian.value for bound in bounds), converged)

    mean_gradient_sq = float(point.axis @ point.axis)
    # The mean of |ℓ′| is at most 2√Loss.
    penalty, beta = point.network.plugged_in(2 * sqrt(point.loss), *bounds)
    leading = 2 * point.measuring.kappa**2 * mean_gradient_sq
    yield Record("mean_gradient_sq", mean_gradient_sq)
    yield Record("curvature_penalty", penalty, converged)
    yield Record("alpha_plug_in", leading - penalty, converged)
    yield Record("beta_plug_in", beta, converged)

    yield recorded("loss_hessian_max", point.beta)
    yield recorded("cone_curvature", point.plain)
    yield recorded("alpha_lower", point.alpha_lower)
    if point.flattest:
        yield recorded("alpha_upper", point.flattest[0])
    for length, secant in point.secants.items():
        yield recorded(f"secant_{length:g}", secant)

"""Gradient descent with η = ω/β, and what Theorem 1 promises of one step.

With L* the infimum over the ball, (1 − γ_t)(L_t − L*) = L_t − inf_N L. So L* cancels, and
equation 9 says that

    L_t − L_{t+1}  ≥  (α/β) · ω(2 − ω) · (L_t − inf_N L).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from scipy.optimize import minimize_scalar

from widthlab.curvature.cone import nearest_in_cone
from widthlab.curvature.hessian import Vector
from widthlab.studies.theory.measurement.convexity import SECANT_LENGTHS, Point
from widthlab.studies.theory.measurement.networks import TheoryNetwork
from widthlab.studies.theory.measurement.record import Record, loss_at

_ROUNDING = 1e-12
_LEAST_GROWTH, _MOST_GROWTH = 1.05, 2.0
"""Of β, per retry. A step that is far too long meets curvature that no iterate comes near."""


@dataclass
class SafeguardedDescent:
    """β is the running maximum of all curvature seen: frozen at its first value, tanh diverges."""

    network: TheoryNetwork
    omega: float
    beta: float = 0.0

    def run(self, steps: int) -> float:
        """Take `steps` steps and return the loss. A step that breaks Condition 2 raises β first."""
        parameters = list(self.network.parameters())
        loss = self.network.loss()
        for _ in range(steps):
            before, slopes = loss.item(), torch.autograd.grad(loss, parameters)
            squared, taken = sum(float(slope.square().sum()) for slope in slopes), 0.0
            while True:
                rate = self.omega / self.beta
                with torch.no_grad():
                    for parameter, slope in zip(parameters, slopes, strict=True):
                        parameter.sub_(slope, alpha=rate - taken)
                loss, taken = self.network.loss(), rate
                # Condition 2 allows the loss to exceed its tangent by β/2 times the squared step.
                excess = loss.item() - before * (1 + _ROUNDING) + rate * squared
                allowed = self.beta / 2 * rate**2 * squared
                if not excess > allowed > 0:
                    break
                self.beta *= min(max(excess / allowed, _LEAST_GROWTH), _MOST_GROWTH)
        return loss.item()


def checked_step(point: Point, descent: SafeguardedDescent) -> Iterator[Record]:
    """Take one step from `point`, and compare the share of the loss it removes with Theorem 1."""
    alphas = [point.alpha_lower, *point.secants.values()]
    alpha, converged = min(each.value for each in alphas), all(each.converged for each in alphas)
    gaps = _gap_bracket(point, alpha) if alpha > 0 else None

    descent.beta = max(descent.beta, point.beta.value)
    before = point.loss
    yield Record("decrease", 1 - descent.run(1) / before)
    yield Record("alpha_step", alpha, converged)
    yield Record("beta_step", descent.beta, point.beta.converged)
    if gaps:
        rate = alpha / descent.beta * descent.omega * (2 - descent.omega) / before
        for end, gap in zip(("lower", "upper"), gaps, strict=True):
            yield Record(f"promised_decrease_{end}", rate * gap, converged and point.beta.converged)


def _gap_bracket(point: Point, alpha: float) -> tuple[float, float]:
    """L_t − inf_N L: at least what a search finds, at most what equation 8 and L ≥ 0 allow."""
    radius = max(SECANT_LENGTHS)

    def searched(direction: Vector) -> float:
        least = minimize_scalar(
            lambda length: loss_at(point.network, length * direction),
            bounds=(0, radius),
            options={"xatol": 1e-9},
        )
        return point.loss - least.fun

    steepest = [
        point.embedded(
            nearest_in_cone(-point.gradient[cone.span], point.axis[cone.span], cone.kappa), cone
        )
        for cone in point.cones
    ]
    slope = -float(
        point.gradient @ nearest_in_cone(-point.gradient, point.axis, point.measuring.kappa)
    )
    length = min(slope / alpha, radius)
    allowed = min(slope * length - alpha / 2 * length**2, point.loss)
    return max([0.0, *map(searched, steepest)]), allowed

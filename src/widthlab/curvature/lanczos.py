"""Extreme eigenvalues by the Lanczos recurrence, on the operator's own device.

No basis is kept, so memory stays at a few vectors however long the recurrence runs. Rounding then
repeats eigenvalues that have converged, which leaves the extreme ones as they are (Paige, 1980).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.linalg import eigh_tridiagonal
from torch import Tensor

from widthlab.curvature.hessian import Closure, Hessian, Parameters

TOLERANCE = 1e-4
MAX_PRODUCTS = 300

Vectors = Float[Tensor, "*batch size"]
LinearMap = Callable[[Vectors], Vectors]


@dataclass(frozen=True)
class Estimate:
    """A measured value, whether its iteration met the tolerance, and the products it took."""

    value: float
    converged: bool = True
    products: int = 0


class Step(NamedTuple):
    """The newest basis vector, and the operator on the whole basis as a tridiagonal matrix."""

    vector: Vectors
    diagonal: Float[np.ndarray, "*batch step"]
    couplings: Float[np.ndarray, "*batch step"]
    """The off-diagonal, then the norm of what the basis has yet to span."""

    @property
    def products(self) -> int:
        return self.diagonal.shape[-1]

    def ritz(self, index: int, member: tuple[int, ...] = ()) -> tuple[float, float]:
        """The eigenvalue at `index` in ascending order, and the norm of its residual."""
        diagonal, couplings = self.diagonal[member], self.couplings[member]
        index %= self.products
        values, vectors = eigh_tridiagonal(
            diagonal, couplings[:-1], select="i", select_range=(index, index), check_finite=False
        )
        return float(values[0]), float(abs(couplings[-1] * vectors[-1, 0]))

    def norm(self) -> float:
        """The largest eigenvalue in magnitude."""
        return max(self.ritz(-1)[0], -self.ritz(0)[0])

    def settled(self, value: float, residual: float, tolerance: float) -> bool:
        """Whether an eigenvalue's residual is within `tolerance` of it."""
        # Zero needs a floor. A random start has a share 1/√size of each eigenvector, so under any
        # higher floor a large null space would pass for the end of the spectrum.
        floor = self.norm() / sqrt(self.vector.shape[-1])
        return bool(residual <= tolerance * max(abs(value), floor))

    def eigenvalue(self, index: int, tolerance: float) -> Estimate:
        value, residual = self.ritz(index)
        return Estimate(value, self.settled(value, residual, tolerance), self.products)


def lanczos(operator: LinearMap, start: Vectors, metric: LinearMap | None = None) -> Iterator[Step]:
    """Run one recurrence per row of `start`, until the operator returns something not finite.

    With a `metric` G, the recurrence is that of operator∘G in the inner product xᵀGy.
    """

    def normalised(vector: Vectors) -> tuple[Vectors, Vectors, Float[Tensor, "*batch 1"]]:
        image = metric(vector) if metric else vector
        norm = dot(vector, image).clamp(min=0).sqrt()
        divisor = norm.where(norm > 0, torch.inf)
        unit = vector / divisor
        return unit, image / divisor if metric else unit, norm

    vector, image, coupling = normalised(start)
    previous = torch.zeros_like(vector)
    entries = np.empty((*start.shape[:-1], 0, 2))
    while True:
        remainder = operator(image).addcmul(previous, coupling, value=-1)
        diagonal = dot(remainder, image)
        previous = vector
        vector, image, coupling = normalised(remainder.addcmul_(vector, diagonal, value=-1))
        newest = torch.stack([diagonal, coupling], dim=-1).cpu().numpy()
        if not isfinite(newest.sum()):
            return
        entries = np.concatenate([entries, newest], axis=-2)
        yield Step(previous, entries[..., 0], entries[..., 1])


def top_eigenvalue(
    parameters: Parameters,
    loss: Closure,
    *,
    tolerance: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
) -> Estimate:
    """The largest eigenvalue of the Hessian of `loss()`: the local smoothness β.

    It has converged once its residual is within `tolerance` of its value. That bounds the error,
    which is usually nearer the residual's square. A loss that is not finite gives NaN.
    """
    hessian = Hessian(parameters, loss)
    estimate = Estimate(nan, converged=False)
    for step in islice(lanczos(hessian, hessian.random_vector()), max_products):
        estimate = step.eigenvalue(-1, tolerance)
        if estimate.converged:
            break
    return estimate


def dot(left: Vectors, right: Vectors) -> Float[Tensor, "*batch 1"]:
    """Inner products row by row, shaped to scale the rows."""
    return torch.linalg.vecdot(left, right).unsqueeze(-1)

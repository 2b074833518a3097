"""SOAP (Vyas et al., 2024): Adam in the eigenbases of the gradient's second moments.

Each axis of each weight has a basis of its own. Vectors, and axes too long for a square matrix,
are left to plain Adam.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from widthlab.kernels.products import product
from widthlab.models.network import Groups
from widthlab.training.optimisers.optimiser import Optimiser
from widthlab.training.settings import Training

BETAS, EPSILON = (0.95, 0.99), 1e-8
NEW_BASES_EVERY = 20
LONGEST_AXIS = 1024
Square = Float[Tensor, "size size"]


@dataclass(frozen=True)
class _Moments:
    """Of one weight's gradient. `mean` and `square` are held in the bases, which are columns."""

    mean: Tensor
    square: Tensor
    covariances: dict[int, Square]
    bases: dict[int, Square]

    def rotated(self, tensor: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            moved = tensor.movedim(axis, 0)
            turned = product(basis if back else basis.t(), moved.reshape(len(basis), -1))
            tensor = turned.view(moved.shape).movedim(0, axis)
        return tensor


class Soap(Optimiser):
    def __init__(self, groups: Groups, settings: Training) -> None:
        super().__init__(groups, settings)
        self.state["updates"] = torch.zeros_like(self.rate)
        self.moments = []
        for index, weight in enumerate(self.weights):
            sizes = {axis: n for axis, n in enumerate(weight.shape) if 1 < n <= LONGEST_AXIS}
            sizes = sizes if weight.squeeze().ndim > 1 else {}
            moments = _Moments(
                torch.zeros_like(weight),
                torch.zeros_like(weight),
                {axis: weight.new_zeros(n, n) for axis, n in sizes.items()},
                {axis: torch.eye(n).to(weight) for axis, n in sizes.items()},
            )
            self.moments.append(moments)
            self.state |= {f"mean.{index}": moments.mean, f"square.{index}": moments.square}
            for axis in sizes:
                self.state[f"covariance.{index}.{axis}"] = moments.covariances[axis]
                self.state[f"basis.{index}.{axis}"] = moments.bases[axis]

    def update(self, gradients: list[Tensor]) -> None:
        # The first gradient only gives the first bases. A graph cannot branch, so it counts as 0.
        updates = self.state["updates"].to(self.weights[0].dtype)
        shares = [(1 - beta) * updates.sign() for beta in BETAS]
        first, second = (1 - beta ** updates.clamp(min=1) for beta in BETAS)
        size = self.rate * second.sqrt() / first
        for weight, gradient, moments in zip(self.weights, gradients, self.moments, strict=True):
            rotated = moments.rotated(gradient)
            moments.mean.lerp_(rotated, shares[0])
            moments.square.lerp_(rotated.square(), shares[1])
            step = moments.rotated(moments.mean / moments.square.sqrt().add_(EPSILON), back=True)
            weight.addcmul_(step, size, value=-1)
            for axis, covariance in moments.covariances.items():
                rows = gradient.movedim(axis, 0).reshape(len(covariance), -1)
                covariance.lerp_(product(rows, rows.t()), 1 - BETAS[1])
        self.state["updates"].add_(1)

    @torch.no_grad()
    def prepare(self, done: int) -> None:
        if done % NEW_BASES_EVERY != 1:
            return
        for moments in self.moments:
            mean = moments.rotated(moments.mean, back=True)
            for axis, basis in moments.bases.items():
                covariance = moments.covariances[axis].nan_to_num()  # a run may have blown up
                if done == 1:
                    basis.copy_(torch.linalg.eigh(covariance.double()).eigenvectors.flip(1))
                    continue
                # One step of the power method, with the directions in order of their variance.
                image = covariance @ basis
                order = (basis * image).sum(0).argsort(descending=True, stable=True)
                moments.square.copy_(moments.square.index_select(axis, order))
                basis.copy_(torch.linalg.qr(image[:, order]).Q)
            moments.mean.copy_(moments.rotated(mean))

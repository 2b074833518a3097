"""‖prediction − target‖ / ‖target‖, as a mean over functions and channels."""

from math import sqrt

from jaxtyping import Float
from torch import Tensor
from torch.linalg import vector_norm

Values = Float[Tensor, "row channel *point"]


def relative(prediction: Values, target: Values, weights: Values | None) -> Float[Tensor, ""]:
    residual = prediction - target if weights is None else (prediction - target) * (weights > 0)
    residual, target = residual.flatten(2), target.flatten(2)
    size = vector_norm(target, dim=2)
    # A target of zeros has no relative error, so its root mean squared error stands in.
    return (vector_norm(residual, dim=2) / size.where(size > 0, sqrt(target.shape[2]))).mean()

"""The mean squared error."""

from jaxtyping import Float
from torch import Tensor

from widthlab.kernels import scope
from widthlab.kernels.mean_square import mean_square

Values = Float[Tensor, "row channel *point"]


def mse(prediction: Values, target: Values, weights: Values | None) -> Float[Tensor, ""]:
    if weights is None and scope.active():
        return mean_square(prediction, target)
    squares = (prediction - target).square()
    return (squares if weights is None else weights * squares).mean()

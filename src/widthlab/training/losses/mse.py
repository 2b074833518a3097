"""The mean squared error."""

from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import mse_loss

Values = Float[Tensor, "row channel value"]


def mse(prediction: Values, target: Values, weights: Values | None) -> Float[Tensor, ""]:
    if weights is None:
        return mse_loss(prediction, target)
    return (weights * (prediction - target).square()).mean()

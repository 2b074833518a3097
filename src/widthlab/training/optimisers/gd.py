"""Plain gradient descent."""

from torch import Tensor

from widthlab.training.optimisers.optimiser import Optimiser


class GradientDescent(Optimiser):
    def update(self, gradients: list[Tensor]) -> None:
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.addcmul_(gradient, self.rate, value=-1)

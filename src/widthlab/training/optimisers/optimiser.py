"""What all optimisers share: parameter groups, the rate, weight decay and a state to save."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from widthlab.errors import WidthlabError
from widthlab.models.network import Groups
from widthlab.training.settings import Training


class Optimiser(ABC):
    """A step may be replayed as a CUDA graph, so it changes tensors in place and reads none."""

    def __init__(self, groups: Groups, settings: Training) -> None:
        self.groups, self.weight_decay = groups, settings.weight_decay
        self.parameters = [parameter for group in groups.values() for parameter in group]
        if len({parameter.real.dtype for parameter in self.parameters}) != 1:
            raise WidthlabError("A model needs trainable parameters, all of one precision.")
        for parameter in self.parameters:
            parameter.data = parameter.data.contiguous()
        self.weights = [real(parameter.data) for parameter in self.parameters]
        self.rate = self.weights[0].new_zeros((), dtype=torch.float32)
        self.state: dict[str, Tensor] = {}
        """All that a subclass carries from step to step. A checkpoint holds it."""

    @abstractmethod
    def update(self, gradients: list[Tensor]) -> None:
        """Change `weights` by one step at `rate`. Both lists hold real tensors."""

    def prepare(self, done: int) -> None:  # noqa: B027
        """Before the step that follows `done` others, and outside any graph, change the state."""

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        if self.weight_decay:  # decoupled from the gradient, and not on biases
            factor = 1 - self.weight_decay * self.rate
            for role in self.groups.keys() - {"bias"}:
                for parameter in self.groups[role]:
                    parameter.mul_(factor)
        pairs = zip(self.parameters, self.weights, strict=True)
        self.update([torch.zeros_like(w) if p.grad is None else real(p.grad) for p, w in pairs])


def real(tensor: Tensor) -> Tensor:
    """A complex tensor as its real and imaginary parts, which are trained as two numbers."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor

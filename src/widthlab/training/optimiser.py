"""Adam or plain gradient descent on all parameters as one vector, and the rate's schedule."""

from math import cos, pi

import torch
from torch import Tensor, nn

from widthlab.config.training import Training
from widthlab.errors import WidthlabError

_ALIGNMENT = 16  # values; each parameter starts on a cache line


def learning_rate(settings: Training, step: int) -> float:
    """The rate of the update that follows `step` earlier ones."""
    done, final = step / settings.steps, settings.final_rate
    match settings.schedule:
        case "exponential":
            return settings.learning_rate * final**done
        case "cosine":
            return settings.learning_rate * (final + (1 - final) * (1 + cos(pi * done)) / 2)
    return settings.learning_rate


class Optimiser:
    """Makes every parameter and gradient a view of one real vector, updated by one kernel.

    This calls the kernel behind `torch.optim.Adam(fused=True)`. That class takes a second to import
    torch's compiler, and longer per step than a narrow model does.
    """

    def __init__(self, model: nn.Module, method: str) -> None:
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        parts = [torch.view_as_real(p.data) if p.is_complex() else p.data for p in parameters]
        if len({part.dtype for part in parts}) != 1:
            raise WidthlabError("A model needs trainable parameters, all of one precision.")
        self.parameter_count = sum(part.numel() for part in parts)
        sizes = [part.numel() + -part.numel() % _ALIGNMENT for part in parts]
        self.weights = parts[0].new_zeros(sum(sizes))
        self.gradient = torch.zeros_like(self.weights)
        slots = zip(self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, part, slot in zip(parameters, parts, slots, strict=True):
            views = [flat[: part.numel()].view(part.shape) for flat in slot]
            views[0].copy_(part)
            if parameter.is_complex():
                views = [torch.view_as_complex(view) for view in views]
            parameter.data, parameter.grad = views

        # CUDA's kernel reads the rate and the count as float32, whatever the weights are.
        self.rate = self.weights.new_zeros((), dtype=torch.float32)
        self.state: dict[str, Tensor] = {}
        if method == "adam":
            self.state = {
                "mean": torch.zeros_like(self.weights),
                "square": torch.zeros_like(self.weights),
                "updates": self.weights.new_zeros((), dtype=torch.float32),
            }

    def update(self) -> None:
        """Take one step along `gradient` at `rate`."""
        if not self.state:
            self.weights.addcmul_(self.gradient, self.rate, value=-1)
            return
        torch._fused_adam_(
            [self.weights],
            [self.gradient],
            [self.state["mean"]],
            [self.state["square"]],
            [],
            [self.state["updates"].add_(1)],
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

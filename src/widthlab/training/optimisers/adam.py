"""Adam (Kingma and Ba, 2015), with its usual constants."""

import torch
from torch import Tensor

from widthlab.kernels.adam import fused_adam
from widthlab.models.network import Groups
from widthlab.training.optimisers.optimiser import Optimiser
from widthlab.training.settings import Training


class Adam(Optimiser):
    def __init__(self, groups: Groups, settings: Training) -> None:
        super().__init__(groups, settings)
        self.means, self.squares = ([torch.zeros_like(w) for w in self.weights] for _ in range(2))
        self.state["updates"] = torch.zeros_like(self.rate)
        for name, moments in (("mean", self.means), ("square", self.squares)):
            self.state |= {f"{name}.{index}": moment for index, moment in enumerate(moments)}

    def update(self, gradients: list[Tensor]) -> None:
        updates, moments = self.state["updates"].add_(1), (self.means, self.squares)
        fused_adam(self.weights, gradients, *moments, updates, self.rate, (0.9, 0.999), 1e-8)

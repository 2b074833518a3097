"""The models as a textbook writes them: float64, the FFT, autograd, and no shortcuts.

An FNO's input is on the output's grid, or on a coarser one.
"""

import numpy as np
import torch
from torch.nn import functional


class Plain:
    """Reads a trainer's weights, and shares none of its arithmetic."""

    def __init__(self, trainer):
        self.trainer, self.settings = trainer, trainer.run.settings
        self.activation = getattr(functional, self.settings.activation)
        self.weights = {
            name: weight.detach().cpu().double().requires_grad_()
            for name, weight in trainer.network.named_parameters()
        }

    def __call__(self, inputs):
        """(function, channel, *grid) to (function, every output value)."""
        inputs = torch.as_tensor(inputs).double()
        return getattr(self, self.trainer.run.model)(inputs).flatten(1)

    def scaled(self, name, weight="weight"):
        return self.weights[f"{name}.{weight}"] * self.trainer.network.get_submodule(name).scale

    def dense(self, name, x):
        return x @ self.scaled(name).T + self.weights[f"{name}.bias"]

    def tower(self, name, x):
        for layer in range(self.settings.depth):
            x = self.activation(self.dense(f"{name}.hidden.{layer}", x))
        return self.dense(f"{name}.last", x)

    def don(self, inputs):
        domain = self.trainer.domain
        y, channels = torch.tensor(domain.unit_locations()), domain.output_channels
        waves = [torch.cos(torch.pi * k * y) / k for k in range(1, self.settings.frequencies + 1)]
        y = torch.hstack([y, *waves])
        if channels > 1:
            y = torch.cat(
                [torch.hstack([y, hot.expand(len(y), -1)]) for hot in torch.eye(channels)]
            )
        products = self.tower("branch", inputs.flatten(1)) @ self.tower("trunk", y).T
        return self.trainer.network.scale * products + self.weights["bias"]

    def fno(self, inputs):
        grid = tuple(map(len, self.trainer.domain.output_axes))
        mode = ["linear", "bilinear", "trilinear"][len(grid) - 1]
        inputs = functional.interpolate(inputs, grid, mode=mode, align_corners=True)
        x = np.stack(np.meshgrid(*(np.linspace(0, 1, size) for size in grid), indexing="ij"))
        inputs = torch.cat([inputs, torch.tensor(x).expand(len(inputs), *x.shape)], 1)
        h = self.dense("lift", inputs.movedim(1, -1))
        extra = [side for size in grid[::-1] for side in (0, round(size * self.settings.padding))]
        h = functional.pad(h, [0, 0, *extra])
        for layer in range(self.settings.depth):
            name = f"layers.{layer}"
            h = self.activation(self.dense(f"{name}.bypass", h) + self.spectral(name, h))
        return self.dense("projection", h[(slice(None), *map(slice, grid))]).movedim(-1, 1)

    def spectral(self, name, h):
        grid, dims = h.shape[1:-1], list(range(1, h.ndim - 1))
        spectrum = torch.fft.rfftn(h, dim=dims)
        frequencies = [torch.fft.fftfreq(size, 1 / size) for size in grid[:-1]]
        frequencies.append(torch.fft.rfftfreq(grid[-1], 1 / grid[-1]))
        mesh = torch.stack(torch.meshgrid(*frequencies, indexing="ij"))
        low = (mesh.abs().round() < self.settings.modes).all(0)
        mixed = torch.zeros_like(spectrum)
        weight = torch.complex(*self.scaled(name, "spectral"))
        mixed[:, low] = torch.einsum("moi,bmi->bmo", weight, spectrum[:, low])
        return torch.fft.irfftn(mixed, grid, dim=dims)

"""neuraloperator's FNO, cut down to the paper's architecture, with its data on the device."""

import numpy as np
import torch
from neuralop.models import FNO


class Peer:
    def __init__(self, task, device):
        self.task = task
        self.net = FNO(
            n_modes=(30,),  # it keeps n_modes // 2 + 1
            in_channels=2,
            out_channels=task.fields,
            hidden_channels=task.width,
            lifting_channel_ratio=0,
            positional_embedding=None,
            use_channel_mlp=False,
            non_linearity=lambda h: h,
        )
        # Without its channel MLP it would activate each layer twice, and the last not at all.
        self.net.fno_blocks.register_forward_hook(lambda block, given, h: torch.selu(h))
        self.net.projection = torch.nn.Conv1d(task.width, task.fields, 1)
        self.net.to(device)
        self.optimiser = torch.optim.Adam(self.net.parameters(), lr=task.learning_rate)
        self.inputs = torch.as_tensor(task.inputs, device=device)
        self.values = torch.as_tensor(task.values, device=device)
        self.points = None if task.points is None else torch.as_tensor(task.points, device=device)

    def train(self, steps):
        for _ in range(steps):
            rows = torch.randperm(len(self.values), device=self.values.device)[
                : self.task.batch_size
            ]
            self.optimiser.zero_grad()
            torch.nn.functional.mse_loss(self._forward(rows), self.values[rows]).backward()
            self.optimiser.step()

    def adopt(self, weights):
        blocks = self.net.fno_blocks
        pairs = []
        for layer, name in ((self.net.lifting.fcs[0], "lift"), (self.net.projection, "projection")):
            pairs += [
                (layer.weight, weights[f"{name}.weight"]),
                (layer.bias, weights[f"{name}.bias"]),
            ]
        for index, (conv, skip) in enumerate(zip(blocks.convs, blocks.fno_skips, strict=True)):
            real, imaginary = weights[f"layers.{index}.spectral"]
            pairs += [
                (conv.weight.tensor, (real + 1j * imaginary).transpose(2, 1, 0)),
                (conv.bias, weights[f"layers.{index}.bypass.bias"]),
                (skip.conv.weight, weights[f"layers.{index}.bypass.weight"]),
            ]
        for parameter, value in pairs:
            parameter.data.copy_(torch.tensor(np.reshape(value, parameter.shape)))

    def predict(self):
        return self._forward(slice(None)).detach().cpu().numpy()

    def _forward(self, rows):
        output = self.net(self.inputs[rows])
        return output if self.points is None else output[:, 0].gather(1, self.points[rows, None])

"""neuraloperator's FNO, cut down to the paper's architecture, with its data on the device."""

import numpy as np
import torch
from neuralop.models import FNO

from peers.torch_loop import TorchLoop


class Peer(TorchLoop):
    precision = "full"

    def __init__(self, task, device):
        axes = task.inputs.ndim - 2
        self.net = FNO(
            n_modes=(2 * task.modes - 1,) * axes,  # of the last axis it keeps n_modes // 2 + 1
            in_channels=task.inputs.shape[1],
            out_channels=task.fields,
            hidden_channels=task.width,
            lifting_channel_ratio=0,
            positional_embedding=None,
            use_channel_mlp=False,
            non_linearity=lambda h: h,
            fno_block_precision=self.precision,
        )
        # Without its channel MLP it would activate each layer twice, and the last not at all.
        self.net.fno_blocks.register_forward_hook(lambda block, given, h: torch.selu(h))
        self.net.projection = getattr(torch.nn, f"Conv{axes}d")(task.width, task.fields, 1)
        super().__init__(task, device)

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
            spectral = (real + 1j * imaginary).transpose(2, 1, 0).reshape(conv.weight.tensor.shape)
            pairs += [
                (conv.weight.tensor, np.fft.fftshift(spectral, range(2, spectral.ndim - 1))),
                (conv.bias, weights[f"layers.{index}.bypass.bias"]),
                (skip.conv.weight, weights[f"layers.{index}.bypass.weight"]),
            ]
        for parameter, value in pairs:
            parameter.data.copy_(torch.tensor(np.reshape(value, parameter.shape)))


class Mixed(Peer):
    """With its own mixed precision, under autocast. For a GPU."""

    precision = "mixed"

    def __init__(self, task, device):
        super().__init__(task, device)
        self.device = device

    def forward(self, rows):
        with torch.autocast(self.device, torch.float16):
            return super().forward(rows).float()

    def descend(self, loss):
        super().descend(1024 * loss)  # keeps gradients within float16; Adam's step ignores it

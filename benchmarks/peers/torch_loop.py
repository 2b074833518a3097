"""A user's model in the loop that they would write, with torch's fused Adam."""

import torch
from cases import FACTORY

from widthlab import usercode


class TorchLoop:
    """A subclass sets `net`, with its data on the device."""

    def __init__(self, task, device):
        self.task = task
        self.net.to(device)
        # The fused kernel takes no complex weights.
        fused = not any(weight.is_complex() for weight in self.net.parameters())
        self.optimiser = torch.optim.Adam(
            self.net.parameters(), task.learning_rate, fused=fused or None
        )
        self.inputs = torch.as_tensor(task.inputs, device=device)
        self.values = torch.as_tensor(task.values, device=device)
        self.points = None if task.points is None else torch.as_tensor(task.points, device=device)

    def train(self, steps):
        for _ in range(steps):
            order = torch.randperm(len(self.values), device=self.values.device)
            rows = order[: self.task.batch_size]
            self.optimiser.zero_grad()
            self.descend(torch.nn.functional.mse_loss(self.forward(rows), self.values[rows]))

    def descend(self, loss):
        loss.backward()
        self.optimiser.step()

    @torch.inference_mode()
    def predict(self):
        # Small batches stay in a CPU's cache.
        size = max(1, 2**20 // (self.task.width * self.inputs[0, 0].numel()))
        size = len(self.inputs) if self.inputs.is_cuda else size
        rows = torch.arange(len(self.inputs), device=self.inputs.device).split(size)
        return torch.cat(list(map(self.forward, rows))).cpu().numpy()

    def forward(self, rows):
        output = self.net(self.inputs[rows]).flatten(2)
        return output if self.points is None else output[:, 0].gather(1, self.points[rows, None])


class Peer(TorchLoop):
    def __init__(self, task, device):
        shapes = (1, task.inputs.shape[1]), task.values.shape[1:]
        self.net = usercode.function(FACTORY)(task.width, *shapes)
        super().__init__(task, device)

    def adopt(self, weights):
        state = {name.removeprefix("module."): value for name, value in weights.items()}
        self.net.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

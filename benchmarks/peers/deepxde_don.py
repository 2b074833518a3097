"""DeepXDE's DeepONet as its operator tutorials set it up, aligned or unaligned as the data is."""

import os

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import torch


class Peer:
    def __init__(self, task, device):
        torch.set_default_device(device)
        layers = [task.width] * 4
        branch, trunk = [task.inputs.shape[1], *layers], [task.locations.shape[1], *layers]
        # The test set is one row: DeepXDE evaluates it whenever it logs.
        if task.points is None:
            self.x, y = (task.inputs, task.locations), task.values[:, 0]
            data = dde.data.TripleCartesianProd(self.x, y, (self.x[0][:1], self.x[1]), y[:1])
            self.net = dde.nn.DeepONetCartesianProd(branch, trunk, "selu", "Glorot normal")
        else:
            self.x, y = (task.inputs[task.functions], task.locations[task.points]), task.values
            data = dde.data.Triple(self.x, y, (self.x[0][:1], self.x[1][:1]), y[:1])
            self.net = dde.nn.DeepONet(branch, trunk, "selu", "Glorot normal")
        # DeepXDE ends the trunk with an activation, and the paper does not.
        self.net.activation_trunk = lambda basis: basis
        self.model = dde.Model(data, self.net)
        self.model.compile("adam", lr=task.learning_rate, verbose=0)
        self.batch_size = task.batch_size if task.batch_size < len(y) else None

    def train(self, steps):
        # The body of `Model.train`'s loop. Calling that would add two evaluations to each timing.
        for _ in range(steps):
            self.model._train_step(*self.model.data.train_next_batch(self.batch_size), None)

    def adopt(self, weights):
        state = {"b.0": weights["bias"][0]}
        for tower in ("branch", "trunk"):
            for index, name in enumerate(["hidden.0", "hidden.1", "hidden.2", "last"]):
                state[f"{tower}.linears.{index}.weight"] = weights[f"{tower}.{name}.weight"]
                state[f"{tower}.linears.{index}.bias"] = weights[f"{tower}.{name}.bias"]
        self.net.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

    def predict(self):
        return self.model.predict(self.x)

"""A model with its data and optimiser, and the one training step for CPU and GPU."""

from collections.abc import Iterator

import torch
import xarray as xr
from jaxtyping import Float
from torch import Tensor

from widthlab.config.run import Run
from widthlab.data.domain import Domain
from widthlab.data.functions import Functions, Scaling
from widthlab.data.layout import split
from widthlab.models.base import Rows, build
from widthlab.training import device as devices
from widthlab.training.observations import batches, observe
from widthlab.training.optimiser import Optimiser, learning_rate


class Trainer:
    def __init__(self, run: Run, dataset: xr.Dataset, device: torch.device) -> None:
        self.run, self.device = run, device
        self.domain = Domain.of(dataset)
        data = Functions.of(split(dataset, "training"), self.domain)
        normalise = run.training.normalise
        self.scalings = Scaling.of(data.inputs, normalise), Scaling.of(data.outputs, normalise)
        self.model = build(run, self.domain).to(device)
        torch.manual_seed(run.seed + 2**31)  # for what a user's model draws as it trains
        self.optimiser = Optimiser(self.model, run.training.optimiser)
        self.data = observe(data, self.scalings, self.domain, self.model, run)
        self.tf32 = device.type == "cuda" and run.training.precision == "auto"
        self.tf32 &= self.model.allows_tf32

        rows, wanted = len(self.data.values), run.training.batch_size
        self.batch_size = rows if wanted == "all" else min(wanted, rows)
        points = None if self.data.points is None else self.data.points.shape[1]
        fitting = self.model.rows_at_once(
            points, devices.memory_budget(device), device.type == "cpu"
        )
        passes = -(-self.batch_size // max(fitting, 1))
        self.micro_batch = -(-self.batch_size // passes)
        # The final loss need not crawl through the data in a small batch's strides.
        self._loss_rows = max(self.micro_batch, min(fitting, 4096) * self.model.replayable)

    def steps(self, start: int = 0, replay: bool = True) -> Iterator[Float[Tensor, ""] | None]:
        """Take step after step from `start`, yielding the batch's loss at steps that log it."""
        settings, update = self.run.training, self.update
        order = batches(len(self.data.values), self.batch_size, self.run.seed, start, self.device)
        devices.allow_tf32(self.tf32)
        if replay and self.device.type == "cuda" and self.model.replayable:
            update = devices.Replay(
                update, [self.optimiser.weights, *self.optimiser.state.values()]
            )
        for done, rows in enumerate(order, start):
            if done == start or settings.schedule != "constant":
                self.optimiser.rate.fill_(learning_rate(settings, done))
            logged = done == 0 or (done + 1) % settings.log_every == 0
            loss = update(rows, logged)
            yield loss if logged else None

    @torch.no_grad()
    def update(self, rows: Rows, measure: bool) -> Float[Tensor, ""] | None:
        """One update on the batch's mean squared error, which `measure` asks to have returned."""
        self.optimiser.gradient.zero_()
        errors = []
        for part in _in_parts(rows, self.micro_batch):
            residual, pullback = self.data.residual(self.model, part)
            if measure:
                errors.append(self.data.squared_error(residual, part))
            pullback(residual)
        count = self.data.count(rows)
        self.optimiser.gradient.mul_(2 / count)
        self.optimiser.update()
        return torch.stack(errors).sum() / count if measure else None

    @torch.no_grad()
    def training_loss(self) -> float:
        """The mean squared error on all training points, in full precision."""
        devices.allow_tf32(False)
        self.model.eval()
        everything = slice(0, len(self.data.values))
        error = sum(
            float(self.data.squared_error(self.data.residual(self.model, part)[0], part))
            for part in _in_parts(everything, self._loss_rows)
        )
        self.model.train()
        return error / float(self.data.count(everything))


def _in_parts(rows: Rows, size: int) -> list[Rows]:
    if isinstance(rows, slice):
        return [slice(first, min(first + size, rows.stop)) for first in range(0, rows.stop, size)]
    return [rows] if len(rows) <= size else list(rows.split(size))

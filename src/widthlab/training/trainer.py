"""A network with its data, loss and optimiser, and the one training step for CPU and GPU."""

import pkgutil
from collections.abc import Callable, Iterator

import torch
import xarray as xr
from jaxtyping import Float
from torch import Tensor

from widthlab.data.domain import Domain
from widthlab.data.functions import Functions, Scaling
from widthlab.data.layout import split
from widthlab.kernels import scope
from widthlab.models.network import Rows, build, parameter_groups, rows_at_once
from widthlab.training.batches import BatchSource, batch_order
from widthlab.training.losses import LOSSES
from widthlab.training.losses.mse import mse
from widthlab.training.optimisers import OPTIMISERS
from widthlab.training.optimisers.optimiser import Optimiser
from widthlab.training.replay import Replay
from widthlab.training.schedules import learning_rate
from widthlab.training.settings import Run

Scalar = Float[Tensor, ""]


class Trainer:
    def __init__(self, run: Run, dataset: xr.Dataset, device: torch.device) -> None:
        self.run, self.device, settings = run, device, run.training
        self.domain = Domain.of(dataset)
        data = Functions.of(split(dataset, "training"), self.domain)
        self.scalings = (
            Scaling.of(data.inputs, settings.normalise),
            Scaling.of(data.outputs, settings.normalise),
        )
        self.network = build(run, self.domain).to(device)
        self.loss = pkgutil.resolve_name(LOSSES[settings.loss])
        method = pkgutil.resolve_name(OPTIMISERS[settings.optimiser])
        self.optimiser: Optimiser = method(parameter_groups(self.network), settings)
        self.source = BatchSource.of(data, self.scalings, run, self.optimiser.weights[0])
        rounded = (
            device.type == "cuda" and settings.precision == "auto" and self.network.rounds_well
        )
        self.precision: scope.Precision = "tf32" if rounded else "fp32"

        rows, wanted = len(self.source), settings.batch_size
        self.batch_size = rows if wanted == "all" else min(wanted, rows)
        self.points = None if self.source.points is None else self.source.points.shape[1]
        self._fitting = rows_at_once(self.network, self.points, device)
        passes = -(-self.batch_size // self._fitting)
        self.micro_batch = -(-self.batch_size // passes)
        torch.manual_seed(run.seed + 2**31)  # for what a user's model draws as it trains

    def steps(self, start: int = 0, replay: bool = True) -> Iterator[Scalar]:
        """Take step after step from `start`, yielding each batch's loss."""
        settings, rate = self.run.training, None
        update: Callable[[Rows], Scalar] = self.update
        if replay and self.device.type == "cuda" and self.network.capturable:
            update = Replay(update, [*self.optimiser.weights, *self.optimiser.state.values()])
        order = batch_order(len(self.source), self.batch_size, self.run.seed, start, self.device)
        for done, rows in enumerate(order, start):
            if rate != (rate := learning_rate(settings, done)):
                self.optimiser.rate.fill_(rate)
            yield update(rows)

    def update(self, rows: Rows) -> Scalar:
        """One step on these rows. Returns their loss before it."""
        self.optimiser.zero_grad()
        losses = []
        with scope.fast(self.device, self.precision):
            for part, share in _in_parts(rows, self.micro_batch):
                loss = self.loss(*self.predict(part))
                loss = loss if share == 1 else share * loss
                loss.backward()
                losses.append(loss.detach())
            self.optimiser.step()
        return sum(losses[1:], losses[0])

    def predict(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor | None]:
        """The arguments of a loss: predictions, targets and weights."""
        inputs, at, targets, weights = self.source[rows]
        return self.network(inputs, at).reshape(targets.shape), targets, weights

    @torch.no_grad()
    def mean_squared_error(self) -> float:
        """On all training points, in full precision."""
        # It need not crawl through the data in a small batch's strides.
        size = max(self.micro_batch, min(self._fitting, 4096) if self._fitting < 2**62 else 1)
        self.network.eval()
        with scope.fast(self.device):
            parts = _in_parts(slice(0, len(self.source)), size)
            error = sum(share * float(mse(*self.predict(part))) for part, share in parts)
        self.network.train()
        return error


def _in_parts(rows: Rows, size: int) -> list[tuple[Rows, float]]:
    """Parts of at most `size` rows, each with its share of them all."""
    if isinstance(rows, slice):
        spans = (range(rows.stop)[first : first + size] for first in range(0, rows.stop, size))
        return [(slice(span.start, span.stop), len(span) / rows.stop) for span in spans]
    return [(rows, 1)] if len(rows) <= size else [(p, len(p) / len(rows)) for p in rows.split(size)]

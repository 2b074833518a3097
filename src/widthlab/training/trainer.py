"""A network with its data, loss and optimiser, and the one training step for CPU and GPU."""

import math
import pkgutil
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager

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
from widthlab.training.precision import (
    CHECK_EVERY,
    CHECKED_ROWS,
    Stretch,
    first_precision,
    rounding_matters,
    switch_step,
)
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
        rows, wanted = len(self.source), settings.batch_size
        self.batch_size = rows if wanted == "all" else min(wanted, rows)
        self.points = None if self.source.points is None else self.source.points.shape[1]
        self.stretches: list[Stretch] = []
        self._set_precision(first_precision(settings, self.network, device))
        torch.manual_seed(run.seed + 2**31)  # for what a user's model draws as it trains

    def follow(self, stretches: list[Stretch]) -> None:
        """Take over the arithmetic of the steps before a checkpoint."""
        self.stretches = stretches
        if switch_step(stretches) is not None:
            self._set_precision("fp32")

    def steps(self, start: int = 0, replay: bool = True) -> Iterator[Scalar]:
        """Choose the kernels, then take step after step from `start`, yielding each one's loss."""
        if start < self.run.training.steps:
            self._begin_stretch(start)
        return self._steps(start, replay and self.device.type == "cuda" and self.network.capturable)

    def update(self, rows: Rows) -> Scalar:
        """One step on these rows, with no guard on its rounding. Returns their loss before it."""
        with self._scope(self.precision):
            loss = self._backward(rows)
            self.optimiser.step()
        return loss

    def gradient(self, rows: Rows) -> tuple[Scalar, Scalar]:
        """Set the gradients. Returns the loss, and their norm, in which any overflow shows."""
        with self._scope(self.precision):
            loss = self._backward(rows)
        gradients = [p.grad for p in self.optimiser.parameters if p.grad is not None]
        return loss, torch.nn.utils.get_total_norm(gradients)

    def predict(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor | None]:
        """The arguments of a loss: predictions, targets and weights."""
        inputs, at, targets, weights = self.source[rows]
        return self.network(inputs, at).reshape(targets.shape), targets, weights

    @torch.no_grad()
    def mean_squared_error(self) -> float:
        """On all training points, in full precision."""
        # It need not crawl through the data in a small batch's strides.
        fitting = self._fitting("fp32")
        size = min(fitting, max(self.batch_size, 4096)) if fitting < 2**62 else self.batch_size
        self.network.eval()
        with self._scope("fp32"):
            parts = _in_parts(slice(0, len(self.source)), size)
            error = sum(share * float(mse(*self.predict(part))) for part, share in parts)
        self.network.train()
        return error

    def _steps(self, start: int, replay: bool) -> Iterator[Scalar]:
        if self.precision == "fp16":
            start, cause = yield from self._rounded_steps(start, replay)
            print(f"Going on in fp32 after step {start}: {cause}.")
            self._set_precision("fp32")
            self._begin_stretch(start)
        update = Replay(self.update, self._state()) if replay else self.update
        for _, rows in self._batches(start):
            yield update(rows)

    def _rounded_steps(self, start: int, replay: bool) -> Generator[Scalar, None, tuple[int, str]]:
        """Step in 16 bits for as long as that is sound. Returns the steps done, and why no more."""

        def descend(_: Rows) -> None:
            with self._scope("fp16"):
                self.optimiser.step()

        # Two graphs, so that the host sees an overflow before the optimiser does.
        gradient = Replay(self.gradient, []) if replay else self.gradient
        step = Replay(descend, self._state()) if replay else descend
        batches = self._batches(start)
        while True:
            done, rows = next(batches)
            if done % CHECK_EVERY == 0 and self._rounding_matters():
                return done, "rounding to 16 bits changes the loss by over a tenth"
            loss, norm = gradient(rows)
            if not math.isfinite(norm):
                return done, "a number overflowed in 16 bits"
            step(slice(0))
            yield loss

    def _batches(self, start: int) -> Iterator[tuple[int, Rows]]:
        """The steps done and the next one's rows, with the optimiser ready for it."""
        settings, rate = self.run.training, None
        order = batch_order(len(self.source), self.batch_size, self.run.seed, start, self.device)
        for done, rows in enumerate(order, start):
            if rate != (rate := learning_rate(settings, done)):
                self.optimiser.rate.fill_(rate)
            self.optimiser.prepare(done)
            yield done, rows

    def _backward(self, rows: Rows) -> Scalar:
        self.optimiser.zero_grad()
        losses = []
        for part, share in _in_parts(rows, self.micro_batch):
            loss = self.loss(*self.predict(part))
            loss = loss if share == 1 else share * loss
            loss.backward()
            losses.append(loss.detach())
        return sum(losses[1:], losses[0])

    @torch.no_grad()
    def _rounding_matters(self) -> bool:
        """Judged on rows from all over the training set, and few: a graph keeps its own memory."""
        count = max(1, min(len(self.source), CHECKED_ROWS, self._fitting("fp32") // 4))
        rows = torch.arange(count, device=self.device) * len(self.source) // count
        with self._scope("fp16"):
            rounded, *_ = self.predict(rows)
        with self._scope("fp32"):
            return rounding_matters(self.loss, rounded, *self.predict(rows))

    def _set_precision(self, precision: scope.Precision) -> None:
        self.precision = precision
        passes = -(-self.batch_size // self._fitting(precision))
        self.micro_batch = -(-self.batch_size // passes)

    def _begin_stretch(self, step: int) -> None:
        last, fused = self.stretches[-1] if self.stretches else None, {}
        if self.precision == "fp16":
            earlier = last.fused if last and last.precision == "fp16" else None
            fused = self.network.fuse(self.source[slice(0, self.micro_batch)].inputs, earlier)
        if not last or (last.precision, last.fused) != (self.precision, fused):
            self.stretches.append(Stretch(step, self.precision, fused))

    def _fitting(self, precision: scope.Precision) -> int:
        with self._scope(precision):
            return rows_at_once(self.network, self.points, self.device)

    def _scope(self, precision: scope.Precision) -> AbstractContextManager[None]:
        return scope.fast(self.device, precision, strict=not self.network.capturable)

    def _state(self) -> list[Tensor]:
        return [*self.optimiser.weights, *self.optimiser.state.values()]


def _in_parts(rows: Rows, size: int) -> list[tuple[Rows, float]]:
    """Parts of at most `size` rows, each with its share of them all."""
    if isinstance(rows, slice):
        spans = (range(rows.stop)[first : first + size] for first in range(0, rows.stop, size))
        return [(slice(span.start, span.stop), len(span) / rows.stop) for span in spans]
    return [(rows, 1)] if len(rows) <= size else [(p, len(p) / len(rows)) for p in rows.split(size)]

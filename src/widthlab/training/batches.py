"""The source of a run's batches, and their order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from widthlab.data.functions import Functions, Scaling
from widthlab.kernels.picks import distinct
from widthlab.models.network import At, Inputs, Rows, take
from widthlab.training.settings import Run, draws_pairs

_POINTS_STREAM, _ORDER_STREAM = 1, 2
_BLOCK = 64  # batches sent to the device together
Values = Float[Tensor, "row channel *point"]


class Batch(NamedTuple):
    inputs: Inputs
    at: At | None
    targets: Values
    weights: Values | None
    """As the losses take them."""


@dataclass(frozen=True)
class BatchSource:
    """Scaled training data on the device, in rows: whole functions, or (function, point) pairs."""

    inputs: Inputs
    targets: Values
    weights: Values | None
    points: Int[Tensor, "row point"] | None
    functions: Int[Tensor, " row"] | None
    """Each row's function, where the rows are pairs."""
    mean_predictor_loss: float
    """The mean squared error of the mean training output, on these targets."""

    @classmethod
    def of(cls, data: Functions, scalings: tuple[Scaling, Scaling], run: Run, like: Tensor) -> Self:
        """Choose the run's points, scale the data, and put it beside the tensor `like`."""
        values, mean = scalings[1].apply(data.outputs), scalings[1].apply(data.mean_output())
        mean, points = np.broadcast_to(mean, values.shape), data.points
        if run.training.points != "all":
            chosen = _choose(values.reshape(len(values), -1), run.training.points, run.seed)
            place = np.arange(len(values))[:, None], *divmod(chosen, values.shape[2])
            values, mean = values[place][:, None], mean[place][:, None]
            points = chosen if points is None else points[place]
        gaps, functions = np.isnan(values), None
        squares = sum(
            np.nansum((v - m) ** 2, dtype=float) for v, m in zip(values, mean, strict=True)
        )
        mean_loss = squares / max(gaps.size - np.count_nonzero(gaps), 1)
        if points is not None and points[0].size > 1 and draws_pairs(run.settings, run.training):
            functions, points = np.nonzero(~gaps)[0], points.reshape(gaps.shape)[~gaps]
            values, gaps = (part[~gaps].reshape(-1, 1, 1) for part in (values, gaps))
        if points is None:
            values, gaps = (part.reshape(-1, *data.domain.output_shape) for part in (values, gaps))

        def tensor(array: np.ndarray) -> Tensor:
            dtype = torch.int64 if array.dtype.kind == "i" else like.dtype
            return torch.as_tensor(np.ascontiguousarray(array), dtype=dtype, device=like.device)

        has_gaps = gaps.any()
        return cls(
            inputs=tensor(scalings[0].apply(data.inputs)),
            targets=tensor(np.nan_to_num(values) if has_gaps else values),
            weights=tensor(~gaps) / float(1 - gaps.mean()) if has_gaps else None,
            points=None if points is None else tensor(points.reshape(len(values), -1)),
            functions=None if functions is None else tensor(functions),
            mean_predictor_loss=mean_loss,
        )

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Rows) -> Batch:
        functions, picks = rows, None
        if self.functions is not None:  # a function that several pairs share is given once
            functions, picks = distinct(take(self.functions, rows), len(self.inputs))
        return Batch(
            take(self.inputs, functions),
            None if self.points is None else At(take(self.points, rows), picks),
            take(self.targets, rows),
            None if self.weights is None else take(self.weights, rows),
        )


def batch_order(
    total: int, size: int, seed: int, start: int, device: torch.device
) -> Iterator[Rows]:
    """Yield each step's rows from step `start` on, without replacement within an epoch.

    Each epoch is shuffled by its own number, so a resumed run needs no stored random state. Rows
    that do not fill an epoch's last batch wait for a later epoch.
    """
    while size == total:
        yield slice(0, total)

    @lru_cache(maxsize=1)
    def epoch(number: int) -> Int[np.ndarray, "batch row"]:
        order = np.random.default_rng([seed, _ORDER_STREAM, number]).permutation(total)
        return order[: total - total % size].reshape(-1, size)

    for first in count(start, _BLOCK):
        places = (divmod(step, total // size) for step in range(first, first + _BLOCK))
        block = np.stack([epoch(number)[batch] for number, batch in places])
        yield from torch.from_numpy(block).to(device)


def _choose(
    values: Float[np.ndarray, "function value"], count: int, seed: int
) -> Int[np.ndarray, "function count"]:
    """Draw distinct values of each function, reaching for its gaps only if it has too few."""
    rng = np.random.default_rng([seed, _POINTS_STREAM])
    chosen = np.empty((len(values), count), np.int64)
    for row, gaps in zip(chosen, np.isnan(values), strict=True):
        observed = np.flatnonzero(~gaps)
        drawn = rng.choice(observed, min(count, len(observed)), replace=False)
        row[: len(drawn)] = drawn
        if len(drawn) < count:
            row[len(drawn) :] = gaps.argmax()
    return chosen

"""The values that a run trains on, held on its device, and the order of its batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from widthlab.config.run import Run
from widthlab.data.domain import Domain
from widthlab.data.functions import Functions, Scaling
from widthlab.models.base import Operator, Pullback, Rows, take

_POINTS_STREAM, _ORDER_STREAM = 1, 2
_BLOCK = 64  # batches sent to the device together


@dataclass(frozen=True)
class Observations:
    """Rows that batches are drawn from: whole functions, or (function, point) pairs."""

    encoded: Tensor
    values: Float[Tensor, "row *value"]
    points: Int[Tensor, "row value"] | None
    functions: Int[Tensor, " row"] | None
    """Each row's function, where the rows are pairs."""
    observed: Float[Tensor, "row *value"] | None
    """1 for an observed value and 0 for a gap, if there are gaps."""
    spread: Float[Tensor, " channel"]
    """What turns a residual into the data's units."""
    channel_size: int

    def residual(self, model: Operator, rows: Rows) -> tuple[Float[Tensor, "row *value"], Pullback]:
        functions = rows if self.functions is None else take(self.functions, rows)
        points = None if self.points is None else take(self.points, rows)
        prediction, pullback = model.predict(self.encoded, functions, points)
        residual = prediction.sub_(take(self.values, rows))
        if self.observed is not None:
            residual.mul_(take(self.observed, rows))
        return residual, pullback

    def squared_error(self, residual: Float[Tensor, "row *value"], rows: Rows) -> Float[Tensor, ""]:
        """The sum of squares in the data's own units."""
        if self.points is not None and len(self.spread) > 1:
            unit = self.spread[take(self.points, rows) // self.channel_size]
            return (residual * unit).square_().sum(dtype=torch.float64)
        squares = residual.square().unflatten(1, (len(self.spread), -1))
        return squares.sum([0, *range(2, squares.ndim)]).double() @ self.spread.double().square()

    def count(self, rows: Rows) -> Float[Tensor, ""] | int:
        """How many values these rows observe."""
        if self.observed is not None:
            return take(self.observed, rows).sum().clamp_(min=1)
        size = len(self.values[rows]) if isinstance(rows, slice) else len(rows)
        return size * (self.values.numel() // len(self.values))


def observe(
    data: Functions, scalings: tuple[Scaling, Scaling], domain: Domain, model: Operator, run: Run
) -> Observations:
    """Choose the run's points, scale the data, and move it to the model's device."""
    like = next(model.parameters()).real

    def tensor(array: np.ndarray) -> Tensor:
        dtype = torch.int64 if array.dtype.kind == "i" else like.dtype
        return torch.as_tensor(np.ascontiguousarray(array), dtype=dtype, device=like.device)

    values, points = data.outputs, data.points
    values = scalings[1].apply(values).reshape(len(values), -1)
    points = None if points is None else points.reshape(values.shape)
    if run.training.points != "all":
        chosen = _choose(values, run.training.points, run.seed)
        values = np.take_along_axis(values, chosen, 1)
        points = chosen if points is None else np.take_along_axis(points, chosen, 1)

    functions, gaps = None, np.isnan(values)
    if points is None:
        values = values.reshape(-1, *domain.fields)
    elif model.draws_pairs and points.shape[1] > 1:
        functions = np.nonzero(~gaps)[0]
        values, points, gaps = (part[~gaps][:, None] for part in (values, points, gaps))
    has_gaps = gaps.any()
    return Observations(
        encoded=model.encode(tensor(scalings[0].apply(data.inputs))),
        values=tensor(np.nan_to_num(values) if has_gaps else values),
        points=None if points is None else tensor(points),
        functions=None if functions is None else tensor(functions),
        observed=tensor(~gaps.reshape(values.shape)) if has_gaps else None,
        spread=tensor(scalings[1].spread),
        channel_size=int(np.prod(domain.output_shape[1:])),
    )


def batches(total: int, size: int, seed: int, start: int, device: torch.device) -> Iterator[Rows]:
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

"""Compute a row once, however many pairs of a batch it belongs to."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

Columns = Float[Tensor, "feature row"]
Picks = Int[Tensor, " pair"] | int | None
"""The row of each pair; or how many pairs in turn have each row; None if the rows are the pairs."""
_MOST_ONE_HOT = 2**22


def distinct(wanted: Int[Tensor, " pair"], total: int) -> tuple[Tensor | slice, Tensor | None]:
    """Choose which of `total` rows to compute, and say where each wanted one is among them."""
    if total <= len(wanted) and (wanted.is_cpu or total * len(wanted) <= _MOST_ONE_HOT):
        return slice(None), wanted
    if not wanted.is_cpu or total > 4 * len(wanted):
        return wanted, None  # a CUDA graph needs shapes that never change; or few rows repeat
    present = torch.zeros(total, dtype=torch.bool).index_fill_(0, wanted, True)
    rows = present.nonzero().view(-1)
    # oneDNN compiles a kernel for each new shape, so the count is rounded up.
    return pad(rows, (0, -len(rows) % 64)), present.cumsum(0).index_select(0, wanted).sub_(1)


def pick(columns: Columns, picks: Picks) -> Float[Tensor, "feature pair"]:
    if isinstance(picks, int):
        return columns.unsqueeze(2).expand(-1, -1, picks).flatten(1)
    return columns if picks is None else columns.gather(1, picks.expand(len(columns), -1))


def unpick(g: Float[Tensor, "feature pair"], picks: Picks, rows: int) -> Columns:
    """The adjoint of `pick`."""
    if not isinstance(picks, Tensor):
        return g if picks is None else g.unflatten(1, (rows, picks)).sum(2)
    if g.is_cpu:
        return g.new_zeros(len(g), rows).scatter_add_(1, picks.expand_as(g), g)
    # A GPU would scatter by atomic additions, whose order changes from run to run.
    return g @ (picks.unsqueeze(1) == torch.arange(rows, device=g.device)).to(g.dtype)

"""The inner products of two towers' last layers, as one node of autograd's graph.

Both layers are linear, so both act on whichever side has fewer rows.
"""

from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from widthlab.kernels.products import Affine, product

Picks = Int[Tensor, " pair"] | None
"""The row of each pair, unless the rows are the pairs."""


class Side(NamedTuple):
    features: Float[Tensor, "row width"]
    last: Affine
    picks: Picks = None


def pairing(left: Side, right: Side, scale: float, bias: Float[Tensor, "1"], pairs: bool) -> Tensor:
    """scale · ⟨left, right⟩ + bias: for each pair, or else as a (left row, right row) table."""
    swap = len(left.features) >= len(right.features)
    few, many = (right, left) if swap else (left, right)
    layout = _Layout(few.last.scale, many.last.scale, scale, few.picks, many.picks, pairs, swap)
    return _Pairing.apply(layout, few.features, *few.last[:2], many.features, *many.last[:2], bias)


def distinct(wanted: Int[Tensor, " pair"], total: int) -> tuple[Tensor | slice, Picks]:
    """Choose which of `total` rows to compute, and say where each wanted one is among them."""
    if total <= len(wanted):
        return slice(None), wanted
    if not wanted.is_cpu or total > 4 * len(wanted):
        return wanted, None  # few repeat, or a CUDA graph needs shapes that never change
    present = torch.zeros(total, dtype=torch.bool).index_fill_(0, wanted, True)
    rows = present.nonzero().view(-1)
    # oneDNN compiles a kernel for each new shape, so the count is rounded up.
    return pad(rows, (0, -len(rows) % 64)), present.cumsum(0).index_select(0, wanted).sub_(1)


class _Layout(NamedTuple):
    few_scale: float
    many_scale: float
    scale: float
    few_picks: Picks
    many_picks: Picks
    pairs: bool
    many_first: bool


class _Pairing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layout: _Layout, *tensors: Tensor) -> Tensor:
        few, few_weight, few_bias, many, many_weight, many_bias, bias = tensors
        basis = product(few_weight, few.t(), layout.few_scale, few_bias)
        matrix = Affine(many_weight, many_bias, layout.many_scale).matrix()
        folded = product(matrix.t(), basis, layout.scale)
        folded[-1].add_(bias)
        a = _pick(folded, layout.few_picks)
        b = _pick(pad(many.t(), (0, 0, 0, 1), value=1), layout.many_picks)
        ctx.layout, ctx.many_rows = layout, len(many)
        ctx.save_for_backward(few, few_weight, basis, matrix, a, b)
        if layout.pairs:
            return (a * b).sum(0)
        return product(b.t(), a) if layout.many_first else product(a.t(), b)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        (few, few_weight, basis, matrix, a, b), layout = ctx.saved_tensors, ctx.layout
        if layout.pairs:
            g_folded = _unpick(b * g, layout.few_picks, len(few))
            g_many = _unpick(a[:-1] * g, layout.many_picks, ctx.many_rows)
        else:
            g = g.t() if layout.many_first else g
            g_folded, g_many = product(b, g.t()), product(a[:-1], g)
        g_matrix = product(basis, g_folded.t(), layout.scale)
        g_basis = product(matrix, g_folded, layout.scale)
        return (
            None,
            product(few_weight.t(), g_basis, layout.few_scale).t(),
            product(g_basis, few, layout.few_scale),
            g_basis.sum(1),
            g_many.t(),
            g_matrix[:, :-1] * layout.many_scale,
            g_matrix[:, -1],
            g_folded[-1:].sum(1),
        )


def _pick(columns: Float[Tensor, "feature row"], picks: Picks) -> Float[Tensor, "feature pair"]:
    return columns if picks is None else columns.gather(1, picks.expand(len(columns), -1))


def _unpick(g: Float[Tensor, "feature pair"], picks: Picks, rows: int) -> Tensor:
    """The adjoint of `_pick`."""
    return g if picks is None else g.new_zeros(len(g), rows).scatter_add_(1, picks.expand_as(g), g)

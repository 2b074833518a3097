"""Two towers and the inner products of their results, as one node of autograd's graph.

Both last layers are linear, so both act on whichever side has fewer rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from widthlab.kernels import tower
from widthlab.kernels.activations import ACTIVATIONS, Activation
from widthlab.kernels.picks import Picks, pick, unpick
from widthlab.kernels.products import Affine, product
from widthlab.kernels.streams import side_by_side


class TowerInput(NamedTuple):
    inputs: Float[Tensor, "row input"]
    parameters: Sequence[Tensor]
    """Each layer's weight and bias. All layers but the last have an activation."""
    scales: Sequence[float]
    picks: Picks = None


def pairing(
    left: TowerInput,
    right: TowerInput,
    activation: str,
    scale: float,
    bias: Float[Tensor, "1"],
    pairs: bool,
) -> Tensor:
    """scale · ⟨left, right⟩ + bias: for each pair, or else as a (left row, right row) table."""
    swap = len(left.inputs) >= len(right.inputs)
    few, many = (right, left) if swap else (left, right)
    layout = _Layout(few, many, ACTIVATIONS[activation], scale, pairs, swap)
    return _Pairing.apply(layout, bias, few.inputs, *few.parameters, many.inputs, *many.parameters)


class _Layout(NamedTuple):
    few: TowerInput
    many: TowerInput
    activation: Activation
    scale: float
    pairs: bool
    many_first: bool


class _Pairing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layout: _Layout, bias: Tensor, *_: Tensor) -> Tensor:
        few, many, activation, scale, pairs, many_first = ctx.layout = layout

        def hidden(side: TowerInput) -> tuple[Tensor, list[Tensor]]:
            return tower.forward(
                side.inputs.t(), side.parameters[:-2], side.scales[:-1], activation
            )

        (features, few_saved), (b, many_saved) = side_by_side(
            lambda: hidden(few), lambda: hidden(many), bias.device
        )
        basis = product(few.parameters[-2], features, few.scales[-1], few.parameters[-1])
        matrix = Affine(many.parameters[-2], many.parameters[-1], many.scales[-1]).matrix()
        a = product(matrix.t(), basis, scale)
        a[-1].add_(bias)
        a, b = pick(a, few.picks), pick(pad(b, (0, 0, 0, 1), value=1), many.picks)
        ctx.save_for_backward(features, basis, matrix, a, b, *few_saved, *many_saved)
        if pairs:
            return (a * b).sum(0)
        return product(b.t(), a) if many_first else product(a.t(), b)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        features, basis, matrix, a, b, *saved = ctx.saved_tensors
        few, many, activation, scale, pairs, many_first = ctx.layout
        if pairs:
            g_a = unpick(b * g, few.picks, len(few.inputs))
            g_b = unpick(a[:-1] * g, many.picks, len(many.inputs))
        else:
            g = g.t() if many_first else g
            g_a, g_b = product(b, g.t()), product(a[:-1], g)
        cut, wanted = 3 * (len(few.scales) - 1), ctx.needs_input_grad[2 :: len(few.parameters) + 1]

        def through_few() -> list[Tensor | None]:
            g_basis = product(matrix, g_a, scale)
            g_h = product(few.parameters[-2].t(), g_basis, few.scales[-1])
            hidden = tower.backward(g_h, saved[:cut], few.scales[:-1], activation, wanted[0])
            return [*hidden, product(g_basis, features.t(), few.scales[-1]), g_basis.sum(1)]

        def through_many() -> list[Tensor | None]:
            g_matrix = product(basis, g_a.t(), scale)
            hidden = tower.backward(g_b, saved[cut:], many.scales[:-1], activation, wanted[1])
            return [*hidden, g_matrix[:, :-1] * many.scales[-1], g_matrix[:, -1]]

        g_few, g_many = side_by_side(through_few, through_many, g.device)
        return None, g_a[-1:].sum(1), *g_few, *g_many

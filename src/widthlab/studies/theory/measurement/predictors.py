"""The largest value, gradient and Hessian of one output at one input (Lemmas 3 and 4).

A change ΔA of a layer's matrix reaches one output f, up to second order, only through ΔA·a and
ΔAᵀ·δ, where a is the layer's input and δ the derivative of f by its result. So ∇²f = PᵀMP, where P
maps the weights to those few vectors, and it shares its non-zero eigenvalues with M·PPᵀ. That
problem has the size of the layers, not of the weights, and all inputs are solved in one batch.
"""

from itertools import islice
from math import nan
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from widthlab.curvature.hessian import Hessian
from widthlab.curvature.lanczos import Estimate, LinearMap, Vectors, dot, lanczos
from widthlab.studies.theory.measurement.networks import Bounds, Chain, ScaledLayer, mirrored
from widthlab.studies.theory.settings import Measuring

Rows = Float[Tensor, "row size"]
_CHECK_EVERY = 8
"""Solving every row's tridiagonal matrix costs more than a product."""


class Trace(NamedTuple):
    """One layer at every pair of an input and an output."""

    layer: ScaledLayer
    inputs: Rows
    sensitivity: Rows

    def gram(self, left: Rows, right: Rows) -> tuple[Rows, Rows]:
        """PPᵀ: ΔA·a and ΔAᵀ·δ, when the weights move along the gradient of ⟨A, X⟩.

        Here X = left·aᵀ + δ·rightᵀ. W passes X on as it is, and R passes on (X + JXJ)/2.
        """
        inputs, sensitivity = self.inputs, self.sensitivity

        def applied(after: Rows, before: Rows) -> tuple[Rows, Rows]:
            return (
                left * dot(inputs, after) + sensitivity * dot(right, after),
                inputs * dot(left, before) + right * dot(sensitivity, before),
            )

        own, shared = self.layer.scale**2, (self.layer.scale * self.layer.gain) ** 2 / 2
        forward, backward = (part * (own + shared) for part in applied(inputs, sensitivity))
        if shared:
            mirror = applied(mirrored(inputs, 1), mirrored(sensitivity, 1))
            forward.add_(mirrored(mirror[0], 1), alpha=shared)
            backward.add_(mirrored(mirror[1], 1), alpha=shared)
        return forward, backward

    def gradient_sq(self) -> Float[Tensor, "row 1"]:
        forward, _ = self.gram(self.sensitivity, torch.zeros_like(self.inputs))
        return dot(forward, self.sensitivity)


def predictor_bounds(chain: Chain, measuring: Measuring) -> Bounds:
    """The largest |f|, ‖∇f‖ and ‖∇²f‖₂ over the chain's inputs and outputs."""
    outputs = len(chain.layers[-1].W)
    signal = chain.inputs.repeat_interleave(outputs, dim=0)
    selected = torch.eye(outputs, dtype=signal.dtype).repeat(len(chain.inputs), 1)

    # Zeros stand for ΔA·a and ΔAᵀ·δ of each layer; M is the Hessian by them.
    sizes = [size for layer in chain.layers for size in layer.W.shape]
    probe = signal.new_zeros(len(signal), sum(sizes), requires_grad=True)
    parts, inputs, coupling = probe.split(sizes, dim=1), [], signal.new_zeros(())
    for layer, shift, pull in zip(chain.layers, parts[::2], parts[1::2], strict=True):
        inputs.append(signal.detach())
        coupling = coupling + (pull * signal).sum()
        result = signal @ (layer.scale * layer.unscaled().detach()).T + shift
        signal = chain.phi(result)
    total = (result * selected).sum() + coupling
    sensitivities = torch.autograd.grad(total, parts[::2], retain_graph=True)
    traces = list(map(Trace, chain.layers, inputs, sensitivities))
    reduced = Hessian([probe], lambda: total)

    def gram(rows: Rows) -> Rows:
        pieces = rows.split(sizes, dim=1)
        pairs = map(Trace.gram, traces, pieces[::2], pieces[1::2])
        return torch.cat([part for pair in pairs for part in pair], dim=1)

    return Bounds(
        value=result.abs().max().item(),
        gradient=torch.stack([trace.gradient_sq() for trace in traces]).sum(0).max().sqrt().item(),
        hessian=largest_norm(
            lambda rows: reduced(rows.flatten()).view_as(rows),
            reduced.random_vector().view_as(probe),
            measuring,
            gram,
        ),
    )


def largest_norm(
    operator: LinearMap, start: Vectors, measuring: Measuring, metric: LinearMap | None = None
) -> Estimate:
    """The largest spectral norm among symmetric operators, one for each row of `start`.

    It has converged once no row's estimate, with its residual added, exceeds the largest by more
    than the tolerance.
    """
    estimate = Estimate(nan, converged=False)
    for step in islice(lanczos(operator, start, metric), measuring.max_products):
        if step.products % _CHECK_EVERY and step.products < measuring.max_products:
            continue
        ends = np.abs([step.ritz(end, (row,)) for row in range(len(start)) for end in (0, -1)])
        value, reach = float(ends[:, 0].max()), float(ends.sum(axis=1).max())
        estimate = Estimate(value, reach <= (1 + measuring.tolerance) * value, step.products)
        if estimate.converged:
            break
    return estimate

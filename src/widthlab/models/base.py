"""What training and evaluation need from a model."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from widthlab.config.run import Run
from widthlab.data.domain import Domain
from widthlab.models import MODELS, OWN_MODEL

Pullback = Callable[[Tensor], Any]
"""Takes a result's gradient, adds to each parameter's `.grad`, and returns the argument's."""
Rows = Int[Tensor, " row"] | slice
Points = Int[Tensor, "row point"] | None


class Operator(nn.Module, ABC):
    """A neural operator that supplies its own backward pass.

    Narrow models spend most of a step in autograd's bookkeeping, so training runs without it.
    With gradients enabled, the same forward pass is differentiable by autograd to any order.
    """

    draws_pairs: ClassVar[bool] = False
    """Whether a batch of sampled points counts (function, point) pairs rather than functions."""
    replayable: ClassVar[bool] = True
    """Whether a step may be split into micro-batches and captured in a CUDA graph."""
    allows_tf32: ClassVar[bool] = False

    @abstractmethod
    def aim(self, domain: Domain) -> None:
        """Set where inputs are given and outputs wanted, keeping the weights."""

    def encode(self, inputs: Float[Tensor, "function channel *grid"]) -> Tensor:
        """Do the work on the inputs that no weight takes part in, once for all steps."""
        return inputs

    @abstractmethod
    def predict(self, encoded: Tensor, functions: Rows, points: Points) -> tuple[Tensor, Pullback]:
        """Predict for some of the encoded functions.

        The result is (row, *Domain.fields), or (row, point) for `points` that number the values
        of the flattened output. The caller may overwrite it.
        """

    def rows_at_once(self, points: int | None, memory: int, on_cpu: bool) -> int:
        """How many rows, of so many points or of all, to take in one pass within `memory` bytes."""
        return 2**62

    def notes(self) -> dict[str, Any]:
        """Facts about the model as built, for the run's provenance."""
        return {}


def build(run: Run, domain: Domain) -> Operator:
    """Make a run's model on the CPU. The weights depend on nothing but the run's settings."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(run.seed)
        model = pkgutil.resolve_name(OWN_MODEL if run.factory else MODELS[run.model])(run, domain)
    model.aim(domain)
    return model


def take(table: Tensor, rows: Rows) -> Tensor:
    """`table[rows]`, by the faster route."""
    return table[rows] if isinstance(rows, slice) else table.index_select(0, rows)

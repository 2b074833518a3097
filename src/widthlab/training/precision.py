"""When a run may compute in 16 bits, and the record of when it did."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from widthlab.kernels.scope import Precision
from widthlab.models.network import Fused, Network
from widthlab.training.settings import Training

CHECK_EVERY = 200
CHECKED_ROWS = 256
_MOST_ROUNDING = 0.1  # of the loss


class Stretch(NamedTuple):
    """The arithmetic of the updates that follow `step` earlier ones."""

    step: int
    precision: Precision
    fused: Fused


def first_precision(settings: Training, network: Network, device: torch.device) -> Precision:
    wanted = settings.precision == "fp16" or (settings.precision, device.type) == ("auto", "cuda")
    return "fp16" if wanted and network.rounds_well else "fp32"


def rounding_matters(
    loss: Callable[..., Tensor],
    rounded: Tensor,
    exact: Tensor,
    targets: Tensor,
    weights: Tensor | None,
) -> bool:
    """Compare the losses of a 16-bit and an fp32 prediction.

    Weights that have adapted to their own rounding can make the two losses meet by chance, so the
    loss that rounding alone would give counts too.
    """
    predictions = rounded, exact, targets + (rounded - exact)
    fast, full, floor = (float(loss(each, targets, weights)) for each in predictions)
    return not (abs(fast - full) <= _MOST_ROUNDING * full and floor <= _MOST_ROUNDING * full)


def switch_step(stretches: Sequence[Stretch]) -> int | None:
    """The step after which the run left 16 bits for good, if it did."""
    pairs = pairwise(stretches)
    return next((b.step for a, b in pairs if (a.precision, b.precision) == ("fp16", "fp32")), None)


def described(stretches: Sequence[Stretch]) -> dict[str, Any]:
    """As a run's attributes. A stretch that ended before its first step is left out."""
    taken = list({stretch.step: stretch for stretch in stretches}.values())
    words: dict[str, list[str]] = {
        "precision": [stretch.precision for stretch in taken],
        "kernels": ["triton" if stretch.fused else "torch" for stretch in taken],
    }
    facts: dict[str, Any] = {
        name: ", then ".join(word for word, _ in groupby(each)) for name, each in words.items()
    }
    step = switch_step(stretches)
    return facts if step is None else facts | {"fp32_from_step": step}

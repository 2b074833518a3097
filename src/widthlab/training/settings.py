"""The keys that decide a training run. config/README.md explains each."""

from typing import Annotated, Any, Literal

from pydantic import Field

from widthlab.config.base import AnyCase, Count, Listed, Natural, Positive, Real, Settings, Whole
from widthlab.config.messages import one_of
from widthlab.models.model import Blueprint, Model
from widthlab.training.losses import LOSSES
from widthlab.training.optimisers import OPTIMISERS

CountOrAll = Annotated[Count | Literal["all"], AnyCase]


class Training(Settings):
    """How any model is trained. The defaults are the paper's."""

    steps: Annotated[Whole, Field(ge=1, le=10**8)] = 80_000
    batch_size: CountOrAll = "all"
    points: CountOrAll = "all"
    loss: Annotated[str, AnyCase, one_of(LOSSES)] = "mse"
    optimiser: Annotated[str, AnyCase, one_of(OPTIMISERS)] = "adam"
    learning_rate: Positive = 1e-3
    weight_decay: Annotated[Real, Field(ge=0)] = 0.0
    schedule: Annotated[Literal["constant", "exponential", "cosine"], AnyCase] = "constant"
    final_rate: Annotated[Positive, Field(le=1)] = 1e-4
    warmup: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    normalise: bool = False
    precision: Annotated[Literal["auto", "fp16", "fp32"], AnyCase] = "auto"
    threads: Annotated[Count, Field(le=256)] = 1
    log_every: Count = 100
    curvature_steps: Annotated[tuple[Natural, ...], Listed] = ()


class Run(Blueprint):
    """One point of a study's grid, with every setting resolved."""

    problem: str
    training: Training

    @property
    def label(self) -> str:
        return f"{self.model} {self.problem} m={self.width} seed {self.seed}"

    @property
    def acting(self) -> dict[str, Any]:
        """The keys that act on it, its model's included."""
        idle = {"final_rate"} if self.training.schedule == "constant" else set()
        return self.training.model_dump(mode="json", exclude=idle) | self.settings.model_dump()


def draws_pairs(model: Model, training: Training) -> bool:
    """Whether batches of sampled or scattered points count (function, point) pairs.

    Losses other than the mean squared error compare whole functions.
    """
    return model.draws_pairs and training.loss == "mse"

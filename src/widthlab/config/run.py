"""Everything that one training job is told."""

from typing import Any

from widthlab.config.base import Settings
from widthlab.config.training import Training


class Run(Settings):
    """One point of a study's grid, with every setting resolved."""

    model: str
    problem: str
    width: int
    seed: int
    training: Training
    factory: str | None = None
    options: dict[str, Any] = {}

    @property
    def label(self) -> str:
        return f"{self.model} {self.problem} m={self.width} seed {self.seed}"

"""The cells of the training benchmark, and the arrays that every contender is given."""

import pkgutil
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from widthlab.data.equations import EQUATIONS
from widthlab.models import MODELS
from widthlab.studies.keys import Keys
from widthlab.training.settings import Run, Training
from widthlab.training.trainer import Trainer


@dataclass(frozen=True)
class Case:
    model: str
    problem: str
    width: int
    grid: int | None = None
    batch_size: int | None = None
    """None for the paper's."""
    samples: int | None = None

    def dataset(self):
        return _dataset(self.problem, self.grid, self.samples)

    def trainer(self, dataset, device):
        defaults = pkgutil.resolve_name(EQUATIONS[self.problem]).training
        keys = Keys.read(defaults, self.problem, MODELS).for_model(self.model)
        keys |= {"batch_size": self.batch_size} if self.batch_size else {}
        run = Run(
            model=self.model,
            problem=self.problem,
            width=self.width,
            seed=0,
            training=Training(**keys),
        )
        return Trainer(run, dataset, torch.device(device))


@dataclass(frozen=True)
class Task:
    """What a widthlab run trains on, as plain arrays."""

    model: str
    width: int
    batch_size: int
    learning_rate: float
    inputs: np.ndarray  # DON (function, sensor); FNO (function, u and x, point)
    locations: np.ndarray  # (location, coordinate)
    values: np.ndarray  # (row, field, point), or (row, 1) at `points`
    functions: np.ndarray  # each row's function
    points: np.ndarray | None  # (row,)

    @classmethod
    def of(cls, trainer):
        data, run = trainer.source, trainer.run
        rows, inputs = torch.arange(len(data)), data.inputs.flatten(1)
        targets = data.targets[:, 0]
        if data.points is None:
            targets = data.targets.view(-1, *trainer.domain.fields)
        if run.model == "fno":
            space = trainer.network.coordinates
            inputs = torch.cat([data.inputs, space.expand(len(inputs), *space.shape)], 1)
        return cls(
            run.model,
            run.width,
            trainer.batch_size,
            run.training.learning_rate,
            inputs.numpy(),
            trainer.domain.unit_locations().astype(np.float32),
            targets.numpy(),
            (rows if data.functions is None else data.functions).numpy(),
            None if data.points is None else data.points[:, 0].numpy(),
        )

    @property
    def fields(self):
        return 1 if self.points is not None else self.values.shape[1]


def cases(device):
    """The paper's cells, then widths and grids that nothing was tuned to."""

    def case(model, problem, width, grid=None):
        # At the paper's batch one step of a wide FNO takes the peers most of a minute on a CPU.
        small = device == "cpu" and model == "fno" and width > 100
        return Case(model, problem, width, grid, 64 if small else None)

    for model in ("don", "fno"):
        for problem in ("antiderivative", "diffusion_reaction", "burgers"):
            yield from (case(model, problem, width) for width in (10, 50, 500))
        yield case(model, "diffusion_reaction", 37, 63)
        yield case(model, "antiderivative", 192, 63)
        yield case(model, "burgers", 37, 1024)
        yield case(model, "burgers", 192, 1024)


@cache
def _dataset(problem, grid, samples):
    keys = {"source": "generate"} if problem == "burgers" else {}
    keys |= {name: value for name, value in {"grid": grid, "samples": samples}.items() if value}
    return pkgutil.resolve_name(EQUATIONS[problem])(
        validation_samples=0, test_samples=1, **keys
    ).build()

"""The cells of the training benchmark, and the arrays that every contender is given."""

import pkgutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from widthlab.data.equations import EQUATIONS
from widthlab.data.problem import with_splits
from widthlab.models import MODELS
from widthlab.studies.keys import TrainingKeys
from widthlab.training.settings import Run, Training
from widthlab.training.trainer import Trainer

FACTORY = f"{Path(__file__).parents[1] / 'examples' / 'residual_mlp.py'}:build"


@dataclass(frozen=True)
class Case:
    model: str
    """"don", "fno", or "own" for the residual MLP of the examples."""
    problem: str
    """One of the paper's, or "noise" on a grid of several axes."""
    width: int
    grid: int | tuple[int, ...] | None = None
    batch_size: int | None = None
    """None for the paper's."""
    samples: int | None = None
    modes: int = 16
    evaluates: bool = False
    """Whether to time predictions for all functions, and not a training step."""

    def dataset(self):
        return _dataset(self.problem, self.grid, self.samples)

    def trainer(self, dataset, device):
        keys = {}
        if self.problem in EQUATIONS:
            defaults = pkgutil.resolve_name(EQUATIONS[self.problem]).training
            keys = TrainingKeys.read(defaults, self.problem, MODELS).for_model(self.model)
        keys |= {"batch_size": self.batch_size} if self.batch_size else {}
        run = Run(
            model=self.model,
            problem=self.problem,
            width=self.width,
            seed=0,
            training=Training(**keys),
            architecture={"fno": {"modes": self.modes}, "own": {"factory": FACTORY}}.get(
                self.model, {}
            ),
        )
        return Trainer(run, dataset, torch.device(device))


@dataclass(frozen=True)
class Task:
    """What a widthlab run trains on, as plain arrays."""

    model: str
    width: int
    modes: int
    batch_size: int
    learning_rate: float
    inputs: np.ndarray  # (function, sensor); for an FNO (function, u and coordinates, *grid)
    locations: np.ndarray  # (location, coordinate)
    values: np.ndarray  # (row, field, point), or (row, 1) at `points`
    functions: np.ndarray  # each row's function
    points: np.ndarray | None  # (row,)

    @classmethod
    def of(cls, case, dataset):
        trainer = case.trainer(dataset, "cpu")
        data, run = trainer.source, trainer.run
        inputs, targets = data.inputs.flatten(1), data.targets[:, 0]
        if data.points is None:
            targets = data.targets.view(-1, *trainer.domain.fields)
        if run.model == "fno":
            space = trainer.network.coordinates
            inputs = torch.cat([data.inputs, space.expand(len(inputs), *space.shape)], 1)
        return cls(
            run.model,
            run.width,
            case.modes,
            trainer.batch_size,
            run.training.learning_rate,
            inputs.numpy(),
            trainer.domain.unit_locations().astype(np.float32),
            targets.numpy(),
            np.arange(len(data)) if data.functions is None else data.functions.numpy(),
            None if data.points is None else data.points[:, 0].numpy(),
        )

    @property
    def fields(self):
        return 1 if self.points is not None else self.values.shape[1]


def cases(device):
    """The paper's cells; other widths and grids; two and three axes; a user's model; evaluation."""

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
    yield Case("don", "burgers", 170, batch_size=300)
    yield Case("fno", "burgers", 16, 64, batch_size=32)
    yield Case("don", "noise", 128, (64, 64), 100, 400)
    yield Case("don", "noise", 64, (24, 24, 24), 64, 200)
    yield (plane := Case("fno", "noise", 32, (85, 85), 20, 60, modes=12))
    yield Case("fno", "noise", 20, (64, 64), 20, 60, modes=8)
    yield Case("fno", "noise", 16, (32, 32, 32), 4, 20, modes=6)
    yield from (Case("own", "burgers", width, batch_size=32) for width in (32, 256))
    yield from (Case(model, "burgers", 50, evaluates=True) for model in ("don", "fno"))
    yield replace(plane, evaluates=True)


@cache
def _dataset(problem, grid, samples):
    if problem == "noise":
        axes = {name: np.linspace(0, 1, size) for name, size in zip("xyz", grid, strict=False)}
        u, s = np.random.default_rng(0).standard_normal((2, samples + 1, *grid))
        dims = ["sample", *axes]
        return with_splits(xr.Dataset({"u": (dims, u), "s": (dims, s)}, axes), (samples, 0, 1))
    keys = {"source": "generate"} if problem == "burgers" else {}
    keys |= {name: value for name, value in {"grid": grid, "samples": samples}.items() if value}
    return pkgutil.resolve_name(EQUATIONS[problem])(
        validation_samples=0, test_samples=1, **keys
    ).build()

"""Time to the top Hessian eigenvalue at equal accuracy: widthlab, PyHessian and curvlinops.

Each tool runs at the loosest of its own tolerances that meets the accuracy, on the same float32
network and one thread. Times include building the operator, and the tools take turns.
"""

import argparse
import copy
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyhessian
import torch
from curvlinops import HessianLinearOperator
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from widthlab import store
from widthlab.curvature import top_eigenvalue
from widthlab.data.equations.antiderivative import Antiderivative

ACCURACIES = (1e-3, 1e-5)
TOLERANCES = [10 ** (-half / 2) for half in range(1, 17)]
SEEDS, REPEATS, ADAM_STEPS = 3, 3, 100
MAX_PRODUCTS = 300


class Task(NamedTuple):
    model: nn.Module
    criterion: nn.Module
    inputs: Tensor
    targets: Tensor

    def loss(self) -> Tensor:
        return self.criterion(self.model(self.inputs), self.targets)


class DeepONet(nn.Module):
    def __init__(self, grid: int, width: int) -> None:
        super().__init__()
        self.branch, self.trunk = self.tower(grid, width), self.tower(1, width)
        self.register_buffer("locations", torch.linspace(0, 1, grid)[:, None])

    @staticmethod
    def tower(inputs: int, width: int) -> nn.Module:
        hidden = [part for _ in range(3) for part in (nn.SELU(), nn.Linear(width, width))]
        return nn.Sequential(nn.Linear(inputs, width), *hidden)

    def forward(self, functions: Tensor) -> Tensor:
        return self.branch(functions) @ self.trunk(self.locations).T


def deeponet() -> Task:
    data = Antiderivative(samples=500, validation_samples=0).build().isel(sample=slice(500))
    inputs, targets = torch.tensor(data.u.values), torch.tensor(data.s.values)
    return Task(DeepONet(inputs.shape[1], width=100), nn.MSELoss(), inputs, targets)


def classifier() -> Task:
    """The kind of model that both rivals were written for, on random images and labels."""
    layers = [nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(32 * 3 * 3, 10))
    return Task(model, nn.CrossEntropyLoss(), torch.randn(64, 3, 16, 16), torch.randint(10, (64,)))


def tasks() -> Iterator[tuple[str, int, Task]]:
    for make, seed in product((deeponet, classifier), range(SEEDS)):
        torch.manual_seed(seed)
        task = make()
        yield f"{make.__name__}, initial", seed, task
        optimiser = torch.optim.Adam(task.model.parameters(), lr=1e-3)
        for _ in range(ADAM_STEPS):
            optimiser.zero_grad()
            task.loss().backward()
            optimiser.step()
        yield f"{make.__name__}, trained", seed, task


def with_widthlab(task: Task, tolerance: float) -> float:
    return top_eigenvalue(task.model, task.loss, tolerance=tolerance).value


def with_pyhessian(task: Task, tolerance: float) -> float:
    task.model.zero_grad()
    hessian = pyhessian.hessian(task.model, task.criterion, (task.inputs, task.targets), cuda=False)
    return hessian.eigenvalues(maxIter=MAX_PRODUCTS, tol=tolerance)[0][0]


def with_curvlinops(task: Task, tolerance: float, basis: int | None = None) -> float:
    parameters, data = list(task.model.parameters()), [(task.inputs, task.targets)]
    hessian = HessianLinearOperator(
        task.model, task.criterion, parameters, data, check_deterministic=False
    ).to_scipy()
    start = torch.randn(hessian.shape[0], dtype=task.inputs.dtype).numpy()
    return eigsh(hessian, 1, which="LA", v0=start, ncv=basis, tol=tolerance)[0][0]


Tool = Callable[[Task, float], float]
TOOLS: dict[str, Tool] = {
    "widthlab": with_widthlab,
    "PyHessian": with_pyhessian,
    "curvlinops": with_curvlinops,
    # ARPACK takes 20 products before it first looks at the tolerance, unless told otherwise.
    "curvlinops, ncv=6": lambda task, tolerance: with_curvlinops(task, tolerance, basis=6),
}


def timed(tool: Tool, task: Task, tolerance: float, seed: int) -> tuple[float, float]:
    torch.manual_seed(seed)
    start = time.process_time()
    return tool(task, tolerance), time.process_time() - start


def compare(task: Task, seed: int) -> Iterator[dict[str, object]]:
    task.model.zero_grad()
    targets = task.targets.double() if task.targets.is_floating_point() else task.targets
    exact = Task(copy.deepcopy(task.model).double(), task.criterion, task.inputs.double(), targets)
    truth = with_curvlinops(exact, 1e-9)
    ladders = {name: list(TOLERANCES) for name in TOOLS}
    for accuracy in ACCURACIES:
        for name, ladder in ladders.items():
            while (
                ladder and abs(timed(TOOLS[name], task, ladder[0], seed)[0] / truth - 1) > accuracy
            ):
                ladder.pop(0)
        for repeat in range(REPEATS):
            for name in list(TOOLS)[:: -1 if repeat % 2 else 1]:
                # A tool that never meets the accuracy has no time.
                tolerance = next(iter(ladders[name]), np.nan)
                seconds = timed(TOOLS[name], task, tolerance, seed)[1] if ladders[name] else np.nan
                yield {"accuracy": accuracy, "tool": name, "tolerance": tolerance, "s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for eigenvalue.csv")
    out = parser.parse_args().out
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using backward")  # PyHessian's
    runs = pd.DataFrame(
        {"task": name, "seed": seed, **row}
        for name, seed, task in tasks()
        for row in compare(task, seed)
    )
    store.write_csv(runs.rename(columns={"s": "seconds"}), out / "eigenvalue.csv")

    medians = runs.groupby(["task", "accuracy", "seed", "tool"]).s.median().unstack()[list(TOOLS)]
    shares = medians.drop(columns="widthlab").rdiv(medians.widthlab, axis=0)
    for title, table in [
        ("Milliseconds", 1000 * medians),
        ("widthlab's share of each time", shares),
    ]:
        print(f"\n{title}: median (range) over {SEEDS} networks")
        print(table.groupby(["task", "accuracy"]).agg(summary).to_string())


def summary(values: pd.Series) -> str:
    missed = f", {values.isna().sum()} missed" if values.hasnans else ""
    return f"{values.median():.3g} ({values.min():.3g}-{values.max():.3g}{missed})"


if __name__ == "__main__":
    main()

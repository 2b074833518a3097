"""The paper's FNO after 4,000 steps on a grid of 64, which shows whether it starts well."""

from itertools import islice

import numpy as np
import torch

from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.data.equations.burgers import Burgers
from widthlab.data.layout import split
from widthlab.training import device
from widthlab.training.settings import Run, Training
from widthlab.training.trainer import Trainer

BURGERS = Burgers(source="generate", grid=64), Training(batch_size=200)
CELLS = [(*BURGERS, 10), (*BURGERS, 50), (Antiderivative(grid=64), Training(points=1), 10)]


def measure(problem, training, width):
    data = problem.build()
    run = Run(model="fno", problem="p", width=width, seed=0, training=training)
    trainer = Trainer(run, data, device.prepare("cpu", 1))
    losses = list(map(float, islice(trainer.steps(), 4000)))
    test = split(data, "test")
    with torch.no_grad():
        misfit = trainer.network(torch.tensor(test.u.values[:, None]))[:, 0].numpy() - test.s.values
    error = np.mean(np.linalg.norm(misfit, axis=1) / np.linalg.norm(test.s, axis=1))
    return (
        f"tail loss {np.median(losses[-400:]):.1e}, last {losses[-1]:.1e}, test error {error:.1%}"
    )


if __name__ == "__main__":
    for problem, training, width in CELLS:
        print(
            f"{type(problem).__name__}, m = {width}: {measure(problem, training, width)}",
            flush=True,
        )

"""The theory's quantities for a practical run, which is outside the theorems' assumptions."""

import torch

from widthlab.curvature.hessian import flatten, gradient, trainable
from widthlab.curvature.lanczos import top_eigenvalue
from widthlab.models.base import build
from widthlab.training import device as devices
from widthlab.training.trainer import Trainer

_FUNCTIONS = 256  # second derivatives keep every activation, so they are taken on a subset


def measure(trainer: Trainer) -> list[float]:
    """The values of `CURVATURE` on the first training functions, leaving the run as it was."""
    model, data = trainer.model, trainer.data
    functions = min(_FUNCTIONS, len(data.encoded))
    count = functions if data.functions is None else int((data.functions < functions).sum())
    rows = slice(0, count)
    devices.allow_tf32(False)
    model.eval()

    def loss() -> torch.Tensor:
        return data.residual(model, rows)[0].square().sum() / data.count(rows)

    top = top_eigenvalue(model, loss)
    # The residual differs from the prediction by a constant, so their means have one gradient.
    mean = data.residual(model, rows)[0].sum() / data.count(rows)
    mean_gradient = gradient(mean, trainable(model))
    with torch.no_grad():
        start = flatten(trainable(build(trainer.run, trainer.domain)))
        distance = (flatten(trainable(model)).cpu() - start).norm()
    model.train()
    devices.allow_tf32(trainer.tf32)
    return [top.value, float(top.converged), float(mean_gradient.square().sum()), float(distance)]

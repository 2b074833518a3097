"""The theory's quantities for a practical run, which is outside the theorems' assumptions."""

import torch

from widthlab.curvature import mean_gradient_sq, top_eigenvalue
from widthlab.curvature.hessian import flatten, trainable
from widthlab.kernels import scope
from widthlab.models.network import build
from widthlab.training.trainer import Trainer

_FUNCTIONS = 256  # second derivatives keep every activation, so they are taken on a subset


def measure(trainer: Trainer) -> list[float]:
    """The values of `CURVATURE` on the first training functions, leaving the run as it was."""
    network, source = trainer.network, trainer.source
    functions = min(_FUNCTIONS, len(source.inputs))
    count = functions if source.functions is None else int((source.functions < functions).sum())
    rows = slice(0, count)

    def observed() -> torch.Tensor:
        prediction, _, weights = trainer.predict(rows)
        return prediction if weights is None else prediction[weights > 0]

    network.eval()
    with scope.repeatable(trainer.device, strict=True):
        top = top_eigenvalue(network, lambda: trainer.loss(*trainer.predict(rows)))
        gradient = mean_gradient_sq(network, observed)
    network.train()
    with torch.no_grad():
        start = flatten(trainable(build(trainer.run, trainer.domain)))
        distance = (flatten(trainable(network)).cpu() - start).norm()
    return [top.value, float(top.converged), gradient.value, float(distance)]

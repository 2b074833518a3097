"""From the same weights each peer computes widthlab's function; its training lowers the loss."""

import pkgutil

import numpy as np
import pytest
import torch
from cases import Case, Task
from peers import PEERS
from synthetic import shake


def effective_weights(model):
    """The weights with the parametrisation's multipliers applied."""
    weights = {}
    for name, value in model.state_dict().items():
        owner = model.get_submodule(name.rpartition(".")[0])
        weights[name] = value.numpy() * np.float32(
            1 if name.endswith("bias") else getattr(owner, "scale", 1)
        )
    return weights


# neuraloperator 2.0 undoes its fftshift by another, which is off by one on an odd leading axis.
@pytest.mark.parametrize(
    "problem", ["antiderivative", "diffusion_reaction", "burgers", (8, 10), (8, 8, 9)]
)
@pytest.mark.parametrize(
    ("model", "peer"), [(m, peer) for m in ("don", "fno") for peer in PEERS[m]]
)
def test_same_function(model, peer, problem):
    case = Case(model, problem, width=7, grid=63, batch_size=8, samples=10)
    if not isinstance(problem, str):
        case = Case(model, "noise", width=7, grid=problem, batch_size=8, samples=10, modes=3)
    same_function(case, peer)


def test_the_users_model_is_the_same_function():
    same_function(
        Case("own", "burgers", width=7, grid=63, batch_size=8, samples=10), "a torch loop"
    )


def same_function(case, peer):
    trainer = case.trainer(case.dataset(), "cpu")
    shake(trainer, 0.05)
    task = Task.of(case, case.dataset())
    contender = pkgutil.resolve_name(PEERS[case.model][peer])(task, "cpu")
    contender.adopt(effective_weights(trainer.network))

    with torch.no_grad():
        ours = trainer.predict(slice(None))[0].numpy().reshape(task.values.shape)
    residual = ours - task.values
    theirs = contender.predict().reshape(residual.shape)
    assert np.linalg.norm(theirs - task.values - residual) < 1e-5 * np.linalg.norm(theirs)

    contender.train(30)
    after = contender.predict().reshape(residual.shape) - task.values
    assert np.linalg.norm(after) < np.linalg.norm(residual)

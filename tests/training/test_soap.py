import numpy as np
import pytest
import synthetic
import torch
from synthetic import losses, noise

from widthlab.data.build import make_data
from widthlab.training.optimisers.soap import Soap
from widthlab.training.settings import Training


def descend(start, loss, steps=45):
    weight = torch.nn.Parameter(start.clone())
    optimiser = Soap({"hidden": [weight]}, Training())
    optimiser.rate.fill_(0.05)
    for done in range(steps):
        optimiser.prepare(done)
        optimiser.zero_grad()
        loss(weight).backward()
        optimiser.step()
    return weight.detach()


def random(*shape):
    return torch.randn(*shape, generator=torch.manual_seed(sum(shape)), dtype=torch.float64)


def test_turning_a_problem_along_each_axis_turns_its_steps_and_nothing_else():
    """Adam lacks this property, and it is the point of SOAP."""
    start, target, scales = random(3, 3, 4, 5)
    turns = [torch.linalg.qr(random(n, n)).Q for n in start.shape]

    def turned(tensor, turns):
        return torch.einsum("ai,bj,ck,ijk->abc", *turns, tensor)

    def loss(weight):
        return (scales * (weight - target)).square().sum()

    plain = descend(start, loss)
    other = descend(turned(start, turns), lambda w: loss(turned(w, [turn.T for turn in turns])))
    torch.testing.assert_close(other, turned(plain, turns), rtol=0, atol=1e-6)
    assert loss(plain) < loss(start) / 5


def test_a_vector_gets_torchs_adam_from_the_second_step_on():
    start, target = random(2, 7)
    weight = start.clone().requires_grad_()
    adam = torch.optim.Adam([weight], lr=0.05, betas=(0.95, 0.99))
    for _ in range(44):
        adam.zero_grad()
        (weight - target).pow(4).sum().backward()
        adam.step()
    found = descend(start, lambda w: (w - target).pow(4).sum())
    torch.testing.assert_close(found, weight.detach(), rtol=0, atol=1e-4)


def test_a_complex_weight_gets_the_update_of_its_parts():
    parts = random(4, 4, 2)

    def loss(weight):
        return (weight @ weight - 1j).abs().sum()

    found = descend(torch.view_as_complex(parts), loss)
    expected = descend(parts, lambda parts: loss(torch.view_as_complex(parts)))
    torch.testing.assert_close(torch.view_as_real(found), expected)


def test_it_halves_adams_loss_on_real_trajectories_each_at_its_better_rate(shared_data):
    settings = {"file": shared_data / "burgers_train_16.pt", "input": "x", "output": "y"}
    data = make_data("widthlab.data.own_file:OwnFile", settings)
    keys = {"parametrisation": "mup", "activation": "gelu", "schedule": "cosine", "modes": 8}
    keys |= {"loss": "relative", "normalise": True, "batch_size": 32, "steps": 400, "warmup": 0.05}

    def final(optimiser, rate):
        trainer = synthetic.trainer(
            data, "fno", 16, optimiser=optimiser, learning_rate=rate, **keys
        )
        losses(trainer, 400)
        return trainer.mean_squared_error()

    adam, soap = (min(final(name, rate) for rate in (0.01, 0.03)) for name in ("adam", "soap"))
    assert soap < adam / 2


def test_between_changes_of_basis_a_step_never_needs_the_host():
    trainer = synthetic.trainer(noise(), "fno", device="meta", optimiser="soap")
    assert trainer.update(slice(0, 7)).is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_one_graph_serves_across_changes_of_basis():
    keys = {"optimiser": "soap", "device": "cuda", "precision": "fp32"}
    replayed, plain = (
        losses(synthetic.trainer(noise(), "fno", **keys), 50, replay=replay)
        for replay in (True, False)
    )
    np.testing.assert_allclose(replayed, plain, rtol=1e-4)

import pytest
import synthetic
import torch
from plain import Plain

from widthlab.training.probe import measure


@pytest.mark.parametrize("model", ["don", "fno"])
def test_against_the_dense_hessian_of_the_plain_model(model):
    dataset = synthetic.noise((6,))
    trainer = synthetic.trainer(dataset, model, 2, depth=2, modes=2, log_every=1)
    start = synthetic.flat(trainer)
    synthetic.losses(trainer, 5)
    plain = Plain(trainer)
    shapes = {name: weight.shape for name, weight in plain.weights.items()}
    theta = torch.cat([weight.detach().flatten() for weight in plain.weights.values()])

    def predict(theta):
        parts = theta.split([shape.numel() for shape in shapes.values()])
        plain.weights = {n: part.view(shapes[n]) for n, part in zip(shapes, parts, strict=True)}
        return plain(dataset.u.values[:7, None])

    truth = torch.tensor(dataset.s.values[:7])
    hessian = torch.autograd.functional.hessian(
        lambda t: (predict(t) - truth).square().mean(), theta
    )
    gradient = torch.autograd.functional.jacobian(lambda t: predict(t).mean(), theta)
    distance = (synthetic.flat(trainer) - start).norm()
    expected = [torch.linalg.eigvalsh(hessian)[-1], 1, gradient.square().sum(), distance]
    assert measure(trainer) == pytest.approx(list(map(float, expected)), rel=1e-3)

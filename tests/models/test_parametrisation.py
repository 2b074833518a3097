import numpy as np
import pytest
import synthetic
import torch

from widthlab.data.equations.antiderivative import Antiderivative

DATA = Antiderivative(samples=32, grid=16).build()


def test_paper_weights_are_standard_normal_with_the_scale_in_the_forward_pass():
    don = synthetic.trainer(DATA, "don", 200).model
    hidden = don.branch.hidden[1]
    assert hidden.weight.std().item() == pytest.approx(1, abs=0.02)
    assert hidden.scale == pytest.approx(200**-0.5)
    for tower in (don.branch, don.trunk):
        torch.testing.assert_close(tower.last.weight.norm(dim=1), torch.ones(200))
    layer = synthetic.trainer(DATA, "fno", 50).model.layers[0]
    assert layer.spectral.square().sum(0).mean().item() == pytest.approx(1, abs=0.03)
    assert layer.scale == pytest.approx(50**-0.5)


def test_standard_weights_are_spread_like_torchs():
    ours = synthetic.trainer(DATA, "don", 200, parametrisation="standard").model.branch.hidden[1]
    assert ours.scale == 1
    theirs = torch.nn.Linear(200, 200)
    assert ours.weight.std().item() == pytest.approx(theirs.weight.std().item(), rel=0.03)


def movement(model, parametrisation, width, seed):
    """The size of the change that three steps make to each layer's activations and the output."""
    trainer = synthetic.trainer(
        DATA, model, width, seed, parametrisation=parametrisation, modes=2, log_every=1
    )
    seen = []

    def watched(z):
        y, pullback = original(z)
        seen.append(y.clone())
        return y, pullback

    owner = trainer.model.branch if model == "don" else trainer.model
    original, owner.activation = owner.activation, watched

    def snapshot():
        seen.clear()
        with torch.no_grad():
            output = trainer.model.predict(trainer.data.encoded, slice(None), None)[0]
        return [*seen, output]

    before = snapshot()
    synthetic.losses(trainer, 3)
    return [(b - a).square().mean().sqrt().item() for a, b in zip(before, snapshot(), strict=True)]


@pytest.mark.parametrize("model", ["don", "fno"])
def test_coordinate_check(model):
    """Under μP updates keep their size as the width grows; under `standard` they grow."""
    widths = [32, 64, 128, 256]

    def slopes(kind):
        sizes = np.mean([[movement(model, kind, m, seed) for m in widths] for seed in range(3)], 0)
        return np.polyfit(np.log(widths), np.log(sizes), 1)[0]

    mup = slopes("mup")
    assert np.abs(mup[:-1]).max() < 0.25
    assert mup[-1] < 0.25  # the output starts at O(1/√m), and that part of its change fades
    assert slopes("standard").max() > 0.5

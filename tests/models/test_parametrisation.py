import numpy as np
import pytest
import synthetic
import torch

from widthlab.data.equations.antiderivative import Antiderivative

DATA = Antiderivative(samples=32, grid=16).build()


def test_paper_weights_are_standard_normal_with_the_scale_in_the_forward_pass():
    don = synthetic.trainer(DATA, "don", 200).network
    hidden = don.branch.hidden[1]
    assert hidden.weight.std().item() == pytest.approx(1, abs=0.02)
    assert hidden.scale == pytest.approx(200**-0.5)
    for tower in (don.branch, don.trunk):
        torch.testing.assert_close(tower.last.weight.norm(dim=1), torch.ones(200))
    fno = synthetic.trainer(DATA, "fno", 50).network
    assert not any(layer.spectral.any() for layer in fno.layers)
    assert fno.layers[0].scale == fno.projection.scale == pytest.approx(50**-0.5)
    assert fno.projection.weight.norm().item() == pytest.approx(1)


def test_standard_weights_are_spread_like_torchs():
    ours = synthetic.trainer(DATA, "don", 200, parametrisation="standard").network.branch.hidden[1]
    assert ours.scale == 1
    theirs = torch.nn.Linear(200, 200)
    assert ours.weight.std().item() == pytest.approx(theirs.weight.std().item(), rel=0.03)


def movement(model, parametrisation, width, seed):
    """The size of the change that three steps make to each layer's result and the output."""
    trainer = synthetic.trainer(
        DATA, model, width, seed, parametrisation=parametrisation, modes=2, log_every=1
    )
    seen = []

    network = trainer.network
    for layer in network.branch.hidden if model == "don" else network.layers:
        layer.register_forward_hook(lambda layer, given, result: seen.append(result))

    def snapshot():
        seen.clear()
        with torch.no_grad():
            output = network(trainer.source.inputs)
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

"""A user's module gets what the built-in models get."""

import numpy as np
import pytest
import synthetic
import torch
from synthetic import losses, noise

from widthlab import WidthlabError
from widthlab.models import network
from widthlab.training.probe import measure

MODULES = """
from math import prod
import torch
from torch import nn

class Centred(nn.Module):
    def forward(self, h):
        return h - h.mean(0).detach()

MIDDLES = {"plain": nn.Identity, "dropout": nn.Dropout, "norm": nn.LazyBatchNorm1d, "hand": Centred}

def mlp(width, input_shape, output_shape, middle="plain"):
    last = nn.Linear(width, prod(output_shape))
    nn.init.zeros_(last.weight)
    layers = nn.Flatten(), nn.LazyLinear(width), MIDDLES[middle](), nn.Tanh(), last
    return nn.Sequential(*layers, nn.Unflatten(1, output_shape), nn.Tanh())

class Located(nn.Module):
    def __init__(self, width, input_shape, output_shape):
        super().__init__()
        self.first = nn.Linear(prod(input_shape) + 2, width)
        self.last = nn.Linear(width, output_shape[0])

    def forward(self, u, locations):
        u = u.flatten(1)[:, None].expand(-1, locations.shape[1], -1)
        return self.last(self.first(torch.cat([u, locations], 2)).tanh()).mT
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    file = tmp_path_factory.mktemp("own") / "users_modules.py"
    file.write_text(MODULES)

    def own(dataset, name="mlp", **keys):
        return synthetic.trainer(dataset, "own", 16, factory=f"{file}:{name}", **keys)

    return own


@pytest.mark.parametrize(
    ("middle", "split"), [("plain", True), ("dropout", True), ("norm", False), ("hand", False)]
)
def test_batches_are_split_only_where_rows_do_not_see_each_other(own, middle, split):
    trainer = own(noise(), options={"middle": middle})
    assert (network.rows_at_once(trainer.network, None, trainer.device) < 2**62) == split


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"loss": "relative", "weight_decay": 0.1, "warmup": 0.2, "points": 5},
        {"optimiser": "gd"},
    ],
    ids=str,
)
def test_micro_batches_give_the_whole_batchs_steps(own, keys):
    whole, parts = (own(noise(gaps=0.1), steps=10, learning_rate=0.01, **keys) for _ in range(2))
    parts.micro_batch = 2
    expected = losses(whole, 10)
    np.testing.assert_allclose(losses(parts, 10), expected, rtol=1e-5)
    assert expected[-1] < expected[0]


def test_a_module_that_ends_in_tanh_has_a_curvature(own):
    top, converged, *_ = measure(own(noise()))
    assert top > 0
    assert converged


def test_a_module_is_given_each_functions_own_locations(own):
    dataset = synthetic.scattered(2)
    trainer = own(dataset, "Located")
    low, high = trainer.domain.bounds
    locations = torch.tensor((dataset.location.values[1:7] - low) / (high - low)).float()
    expected = trainer.network.module(torch.tensor(dataset.u.values[1:7]), locations)
    torch.testing.assert_close(trainer.predict(slice(1, 7))[0], expected)
    with pytest.raises(WidthlabError, match="a second argument, `locations`"):
        own(dataset)


def test_a_plain_module_learns_on_shared_nodes_in_their_stored_order(own):
    grid = noise((5,), (6,))
    nodes = np.broadcast_to(np.random.default_rng(0).random((5, 2)), (11, 5, 2))
    mesh = grid.rename(x_out="point").assign(location=(("sample", "point", "axis"), nodes))
    assert losses(own(mesh), 5) == losses(own(grid), 5)

"""Every fast path gives the plain float64 model's outputs and gradients."""

import numpy as np
import pytest
import synthetic
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import Plain
from synthetic import noise

from widthlab.data.functions import Functions
from widthlab.data.layout import split
from widthlab.kernels import scope, transforms
from widthlab.kernels.activations import ACTIVATIONS
from widthlab.models.network import At

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def relative(found, truth):
    return float((found.cpu() - truth).norm() / truth.norm().clamp(min=1e-30))


def compare(dataset, model, rows=None, micro_batch=None, **keys):
    """One update's loss and gradient, against the plain model on the same observations."""
    trainer = synthetic.shake(synthetic.trainer(dataset, model, precision="fp32", **keys))
    trainer.micro_batch = micro_batch or trainer.micro_batch
    data = trainer.source
    everything = torch.arange(len(data))
    chosen = everything if rows is None else everything.flip(0)[:rows]

    plain = Plain(trainer)
    functions = Functions.of(split(dataset, "training"), trainer.domain)
    prediction = plain(functions.inputs)
    with torch.no_grad():
        with scope.tf32(False):
            assert relative(trainer.network(data.inputs).flatten(1), prediction) < 1e-5
        with scope.fast(trainer.device):
            assert relative(trainer.network(data.inputs).flatten(1), prediction) < 1e-5

    prediction = prediction[chosen if data.functions is None else data.functions.cpu()[chosen]]
    if data.points is not None:
        prediction = prediction.gather(1, data.points.cpu()[chosen])
    squares = (prediction - data.targets.cpu()[chosen].flatten(1)).square()
    if data.weights is not None:
        observed = data.weights.cpu() > 0
        squares = squares * observed[chosen].flatten(1) / observed.double().mean()
    loss = squares.mean()
    loss.backward()

    batch = slice(0, len(chosen)) if rows is None else chosen.to(trainer.device)
    assert float(trainer.update(batch)) == pytest.approx(loss.item(), rel=1e-5)
    for name, weight in trainer.network.named_parameters():
        assert relative(weight.grad, plain.weights[name].grad) < 2e-4, name
    return trainer


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("points", ["all", 1, 3])
@pytest.mark.parametrize(
    "grid",
    [(64,), (63,), (16,), (15,), (4,), (8192,), (8, 8), (7, 10), (6, 9), (34, 33), (5, 4, 6)],
    ids=str,
)
def test_fno_on_even_odd_coarse_and_fine_grids(grid, points, device):
    compare(noise(grid), "fno", points=points, device=device)


@pytest.mark.parametrize("grid", [(16,), (15,), (64,), (8, 8), (7, 10), (6, 9), (5, 4, 7)], ids=str)
@pytest.mark.parametrize("modes", [1, 3, 16])
def test_fno_through_the_fft(monkeypatch, grid, modes):
    monkeypatch.setattr(transforms, "suits_matrices", lambda _: False)
    monkeypatch.setattr(transforms, "transform", transforms.transform.__wrapped__)
    compare(noise(grid), "fno", modes=modes)


@pytest.mark.parametrize("points", ["all", 1, 5])
@pytest.mark.parametrize("model", ["don", "fno"])
def test_sizes_at_which_the_large_kernels_take_over(model, points):
    dataset = noise((100,), times=3, samples=400)
    compare(dataset, model, rows=250, width=150 if model == "don" else 24, points=points)


@pytest.mark.parametrize("samples", [40, 64, 200])
def test_wide_fno(samples):
    compare(noise((8,), samples=samples), "fno", width=130, depth=2, modes=3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("model", ["don", "fno"])
def test_activations(model, activation):
    compare(noise(), model, activation=activation)


@given(
    model=st.sampled_from(["don", "fno"]),
    grid=st.lists(st.integers(4, 11), min_size=1, max_size=3).map(tuple),
    other_grid=st.booleans(),
    times=st.sampled_from([0, 3]),
    channels=st.tuples(st.integers(1, 2), st.integers(1, 3)),
    gaps=st.sampled_from([0, 0.3]),
    keys=st.fixed_dictionaries(
        {
            "points": st.sampled_from(["all", 1, 3]),
            "padding": st.sampled_from([0, 0.3]),
            "depth": st.integers(1, 3),
            "basis": st.sampled_from([None, 3]),
            "frequencies": st.sampled_from([0, 2]),
            "width": st.sampled_from([3, 40]),
            "parametrisation": st.sampled_from(["paper", "standard", "mup"]),
            "rows": st.sampled_from([None, 5]),
            "micro_batch": st.sampled_from([None, 2]),
        }
    ),
)
def test_any_layout_and_setting(model, grid, other_grid, times, channels, gaps, keys):
    input_grid = tuple(size - 1 for size in grid) if other_grid else None
    compare(noise(grid, input_grid, times, channels, gaps), model, activation="tanh", **keys)


@pytest.mark.parametrize("channels", [1, 2])
def test_don_on_scattered_outputs(channels):
    dataset = synthetic.scattered(channels)
    trainer = compare(dataset, "don", rows=20)
    data, listed = trainer.source, trainer.domain.scattered
    assert len(data.targets) == (7 * 5 - 1) * channels
    for function, point, value in zip(data.functions, data.points, data.targets, strict=True):
        channel, place = divmod(int(point), len(listed))
        here = (dataset.location.values[function] == listed[place]).all(1)
        assert float(value) in dataset.s.values[function].reshape(5, -1)[here, channel]


def test_modes_are_cut_to_the_grid_and_the_run_says_so():
    model = synthetic.trainer(noise((16,)), "fno", modes=16).network
    np.testing.assert_array_equal(model.notes()["modes_used"], [9])
    assert model.layers[0].spectral.shape[1] == 9


@pytest.mark.parametrize("points", [None, 1, 3])
@pytest.mark.parametrize(
    ("grid", "input_grid"),
    [((9,), None), ((6, 5), (13, 4)), ((4, 5, 4), None), ((5, 4), (1,))],
    ids=str,
)
@pytest.mark.parametrize("model", ["don", "fno"])
def test_the_kernels_give_the_inputs_gradient_and_may_be_asked_twice(
    model, grid, input_grid, points
):
    dataset = noise(grid, input_grid, channels=(2, 2))
    trainer = synthetic.shake(synthetic.trainer(dataset, model, padding=0.3, activation="gelu"))
    u = trainer.source.inputs.clone().requires_grad_()
    at = points and At(torch.randint(18, (len(u), points), generator=torch.manual_seed(0)))
    (expected,) = torch.autograd.grad(trainer.network(u, at).sin().sum(), u)
    with scope.fast(trainer.device):
        total = trainer.network(u, at).sin().sum()
    for _ in range(2):
        assert relative(torch.autograd.grad(total, u, retain_graph=True)[0], expected) < 1e-4


@pytest.mark.parametrize(
    "x", [np.linspace(0, 1, 128), np.linspace(0, 1, 37), np.linspace(0, 1, 16) ** 4], ids=len
)
def test_every_point_of_a_finer_or_uneven_input_counts(x):
    dataset = noise((16,), (len(x),)).assign_coords(x=x, x_out=np.linspace(0, 1, 16))
    trainer = synthetic.trainer(dataset, "fno")
    u = trainer.source.inputs.clone().requires_grad_()
    trainer.network(u).square().sum().backward()
    assert (u.grad != 0).all()


def test_an_fno_learns_block_means():
    dataset = noise((16,), (128,), samples=200)
    dataset.s.values = dataset.u.values.reshape(-1, 16, 8).mean(2)
    keys = {"parametrisation": "mup", "activation": "gelu", "learning_rate": 0.02}
    trainer = synthetic.trainer(
        dataset, "fno", 8, steps=200, batch_size=32, schedule="cosine", **keys
    )
    synthetic.losses(trainer, 200)
    held_out = dataset.isel(sample=slice(200, None))
    prediction = trainer.network(torch.tensor(held_out.u.values[:, None])).detach()
    assert relative(prediction[:, 0], torch.tensor(held_out.s.values)) < 0.2

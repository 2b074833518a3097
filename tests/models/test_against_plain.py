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
from widthlab.models import fourier
from widthlab.models.activations import ACTIVATIONS

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def relative(found, truth):
    return float((found.cpu() - truth).norm() / truth.norm().clamp(min=1e-30))


def compare(dataset, model, rows=None, micro_batch=None, **keys):
    """One update's loss and gradient, against the plain model on the same observations."""
    trainer = synthetic.trainer(dataset, model, precision="fp32", **keys)
    trainer.micro_batch = micro_batch or trainer.micro_batch
    weights, data = trainer.optimiser.weights, trainer.data
    weights += 0.02 * torch.randn(len(weights), generator=torch.manual_seed(0)).to(weights)
    everything = torch.arange(len(data.values))
    chosen = everything if rows is None else everything.flip(0)[:rows]

    plain = Plain(trainer)
    functions = Functions.of(split(dataset, "training"), trainer.domain)
    prediction = plain(functions.inputs)
    with torch.no_grad():
        fast = trainer.model.predict(data.encoded, slice(None), None)[0]
    assert relative(fast.flatten(1), prediction.detach()) < 1e-5

    prediction = prediction[chosen if data.functions is None else data.functions.cpu()[chosen]]
    if data.points is not None:
        prediction = prediction.gather(1, data.points.cpu()[chosen])
    residual = prediction - data.values.cpu()[chosen].flatten(1)
    if data.observed is not None:
        residual = residual[data.observed.cpu()[chosen].flatten(1) == 1]
    loss = residual.square().mean()
    loss.backward()

    batch = slice(0, len(chosen)) if rows is None else chosen.to(trainer.device)
    assert float(trainer.update(batch, True)) == pytest.approx(loss.item(), rel=1e-5)
    for name, weight in trainer.model.named_parameters():
        assert relative(weight.grad, plain.weights[name].grad) < 2e-4, name
    return trainer


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("points", ["all", 1, 3])
@pytest.mark.parametrize(
    "grid", [(64,), (63,), (16,), (15,), (4,), (8192,), (8, 8), (7, 10), (6, 9), (34, 33)], ids=str
)
def test_fno_on_even_odd_coarse_and_fine_grids(grid, points, device):
    compare(noise(grid), "fno", points=points, device=device)


@pytest.mark.parametrize("grid", [(16,), (15,), (64,), (8, 8), (7, 10), (6, 9)], ids=str)
@pytest.mark.parametrize("modes", [1, 3, 16])
def test_fno_through_the_fft(monkeypatch, grid, modes):
    monkeypatch.setattr(fourier, "transform", fourier.FastTransform)
    compare(noise(grid), "fno", modes=modes)


@pytest.mark.parametrize("points", ["all", 1, 5])
@pytest.mark.parametrize("model", ["don", "fno"])
def test_sizes_at_which_the_large_kernels_take_over(model, points):
    dataset = noise((100,), times=3, samples=400)
    compare(dataset, model, rows=250, width=150 if model == "don" else 24, points=points)


def test_wide_fno():
    compare(noise((32,), samples=40), "fno", width=130, depth=2, modes=3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("model", ["don", "fno"])
def test_activations(model, activation):
    compare(noise(), model, activation=activation)


@given(
    model=st.sampled_from(["don", "fno"]),
    grid=st.lists(st.integers(4, 11), min_size=1, max_size=2).map(tuple),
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
    input_grid = tuple(size + 3 for size in grid) if other_grid else None
    compare(noise(grid, input_grid, times, channels, gaps), model, activation="tanh", **keys)


@pytest.mark.parametrize("channels", [1, 2])
def test_don_on_scattered_outputs(channels):
    dataset = synthetic.scattered(channels)
    trainer = compare(dataset, "don", rows=20)
    data, listed = trainer.data, trainer.domain.scattered
    assert len(data.values) == (7 * 5 - 1) * channels
    for function, point, value in zip(data.functions, data.points, data.values, strict=True):
        channel, place = divmod(int(point), len(listed))
        here = (dataset.location.values[function] == listed[place]).all(1)
        assert float(value) in dataset.s.values[function].reshape(5, -1)[here, channel]


def test_modes_are_cut_to_the_grid_and_the_run_says_so():
    model = synthetic.trainer(noise((16,)), "fno", modes=16).model
    np.testing.assert_array_equal(model.notes()["modes_used"], [9])
    assert model.layers[0].spectral.shape[1] == 9

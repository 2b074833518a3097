"""A run leaves 16 bits before their rounding or their range can decide its result."""

import os
import signal

import numpy as np
import pytest
import synthetic
import torch
import xarray as xr
from devices import on_each_device, torchs_kernels  # noqa: F401
from synthetic import flat, losses, noise

from widthlab import store
from widthlab.errors import WidthlabError
from widthlab.evaluation.status import outcome
from widthlab.training import loop, precision
from widthlab.training import trainer as trainers
from widthlab.training.losses.mse import mse
from widthlab.training.progress import Progress

pytestmark = pytest.mark.usefixtures("torchs_kernels")


def near_the_start(error):
    """Outputs that the untrained network misses by a constant, which it soon learns."""
    dataset = noise()
    network = synthetic.trainer(dataset, "fno", depth=1).network
    outputs = network(torch.tensor(dataset.u.values[:, None]).float()).detach()
    return dataset.assign(s=dataset.s.copy(data=outputs[:, 0].numpy() + error))


@pytest.fixture
def train(tmp_path, monkeypatch, device):
    monkeypatch.setattr(trainers, "CHECK_EVERY", 10)

    def train(folder, dataset=None, model="fno", device=device, **keys):
        store.write(
            near_the_start(0.003) if dataset is None else dataset, tmp_path / "d.nc", "data"
        )
        usual = {"steps": 50, "log_every": 1, "optimiser": "gd", "learning_rate": 0.3, "depth": 1}
        run = synthetic.run(model, **usual | {"precision": "fp16", "batch_size": 5} | keys)
        file = tmp_path / folder / f"run-steps{run.training.steps}-f.nc"
        return loop.train(run, tmp_path / "d.nc", str(file), device, {})

    return train


@on_each_device
def test_a_run_goes_below_the_floor_of_16_bits_and_records_the_step(train, monkeypatch):
    guarded, exact = (train(name, precision=name, steps=100) for name in ("fp16", "fp32"))
    assert guarded.attrs["precision"] == "fp16, then fp32"
    assert 0 < guarded.attrs["fp32_from_step"] < 50
    assert (exact.attrs["precision"], exact.attrs["kernels"]) == ("fp32", "torch")
    assert "fp32_from_step" not in exact.attrs
    monkeypatch.setattr(trainers, "rounding_matters", lambda *_: False)
    tails = [outcome(run)["tail_loss"] for run in (exact, guarded, train("c", steps=100))]
    assert tails[1] == pytest.approx(tails[0], rel=0.2)
    assert tails[2] > 3 * tails[0]


@on_each_device
def test_auto_takes_16_bits_for_the_fno_on_a_gpu_alone_and_a_high_loss_keeps_them(train, device):
    expected = "fp16" if device == "cuda" else "fp32"
    keys = {"dataset": noise(), "steps": 25}
    assert train("a", precision="auto", **keys).attrs["precision"] == expected
    assert train("b", **keys).attrs["precision"] == "fp16"
    assert train("c", model="don", learning_rate=0.01, **keys).attrs["precision"] == "fp32"


@on_each_device
@pytest.mark.parametrize("offset", [-3, 0, 1])
def test_a_run_resumes_and_is_continued_exactly_across_the_switch(train, monkeypatch, offset):
    unbroken = train("a")
    step = unbroken.attrs["fp32_from_step"] + offset
    assert ("fp32" in train("b", steps=step).attrs["precision"]) == (offset > 0)
    with monkeypatch.context() as patch, pytest.raises(WidthlabError, match=f"at step {step};"):
        patch.setattr(
            Progress,
            "show",
            lambda _, done, __: done == step and os.kill(os.getpid(), signal.SIGTERM),
        )
        train("c")
    for folder in "bcc":  # the last time there is nothing left to do
        resumed = train(folder)
        resumed.attrs["seconds"] = unbroken.attrs["seconds"]
        xr.testing.assert_identical(resumed, unbroken)


@on_each_device
def test_inputs_beyond_the_range_of_16_bits_give_the_fp32_run(train):
    dataset, keys = noise(), {"optimiser": "adam", "learning_rate": 0.01, "steps": 20}
    dataset = dataset.assign(u=1e5 * dataset.u, s=1e5 * dataset.u)
    guarded, exact = (train(name, dataset, precision=name, **keys) for name in ("fp16", "fp32"))
    xr.testing.assert_equal(guarded, exact)
    assert (guarded.attrs["precision"], guarded.attrs["fp32_from_step"]) == ("fp32", 0)
    assert outcome(guarded)["status"] != "diverged"


@on_each_device
@pytest.mark.parametrize("where", ["forward", "backward"])
def test_an_overflow_between_two_checks_never_reaches_the_optimiser(device, where):
    guarded, exact = (
        synthetic.trainer(noise(), "fno", device=device, precision="fp16", weight_decay=0.1)
        for _ in range(2)
    )
    steps = guarded.steps()
    assert [float(next(steps)) for _ in range(3)] == losses(exact, 3)
    for trainer in (guarded, exact):
        first, last = (trainer.network.layers[place].bypass for place in (0, -1))
        if where == "forward":
            first.bias.data += 1e5
        else:  # small fields, and a large factor on them
            last.weight.data *= 1e4
            for layer in trainer.network.layers[:-1]:
                layer.bypass.bias.data.zero_()
            trainer.network.layers[-2].spectral.data.zero_()
            trainer.network.layers[-2].bypass.weight.data *= 1e-4
    loss, norm = exact.gradient(slice(0, 7))
    assert (bool(loss.isfinite()), bool(norm.isfinite())) == (where == "backward", False)
    exact.follow([precision.Stretch(0, "fp16", {}), precision.Stretch(3, "fp32", {})])
    assert [float(next(steps)) for _ in range(3)] == losses(exact, 3, start=3)
    assert guarded.stretches == exact.stretches
    assert torch.equal(flat(guarded), flat(exact))
    assert guarded.optimiser.state["updates"] == 6


@on_each_device
def test_a_run_that_diverges_in_fp32_too_still_says_so(train):
    run = train("a", noise(), learning_rate=1e3)
    assert outcome(run)["status"] == "diverged"
    assert run.attrs["fp32_from_step"] < run.attrs["steps"]


@pytest.mark.parametrize(
    ("rounded", "matters"),
    [
        ([1.04, -1.04], False),
        ([1.06, -1.06], True),
        ([0.94, -0.94], True),
        ([-1, 1], True),
        ([np.nan, -1], True),
    ],
)
def test_rounding_matters_from_a_tenth_of_the_loss_even_where_the_losses_meet(rounded, matters):
    arguments = torch.tensor(rounded), torch.tensor([1.0, -1.0]), torch.zeros(2), None
    assert precision.rounding_matters(mse, *arguments) == matters

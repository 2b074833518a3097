import os
import signal

import pytest
import synthetic
import torch
import xarray as xr

from widthlab import store
from widthlab.errors import WidthlabError
from widthlab.evaluation.status import outcome
from widthlab.training import checkpoint, device, loop
from widthlab.training.trainer import Trainer

DROPOUT = """
from torch import nn

def build(width, input_shape, output_shape):
    return nn.Sequential(
        nn.Conv1d(1, width, 1), nn.BatchNorm1d(width), nn.Dropout(), nn.Conv1d(width, 1, 1)
    )
"""


@pytest.fixture
def train(tmp_path):
    store.write(synthetic.noise(), tmp_path / "data.nc", "data")

    def train(folder, *arguments, steps=30, **keys):
        run = synthetic.run(*arguments, steps=steps, batch_size=3, log_every=4, **keys)
        file = tmp_path / folder / f"run-steps{steps}-f.nc"
        return loop.train(run, tmp_path / "data.nc", str(file), "cpu", {})

    return train


def at_update(monkeypatch, number, action):
    update, count = Trainer.update, iter(range(1, 10**6))

    def counted(*arguments):
        if next(count) == number:
            action()
        return update(*arguments)

    monkeypatch.setattr(Trainer, "update", counted)


@pytest.mark.parametrize(
    ("number", "optimiser"), [(signal.SIGTERM, "adam"), (signal.SIGINT, "soap")]
)
@pytest.mark.parametrize("model", ["don", "fno", "own"])
def test_a_signal_saves_and_the_run_ends_with_the_same_bits(
    train, tmp_path_factory, monkeypatch, capsys, model, number, optimiser
):
    keys = {"schedule": "cosine", "curvature_steps": [0, 20], "optimiser": optimiser}
    if model == "own":
        file = tmp_path_factory.getbasetemp() / "with_dropout.py"
        file.write_text(DROPOUT)
        keys["factory"] = f"{file}:build"
    unbroken = train("a", model, **keys)
    at_update(monkeypatch, 11, lambda: os.kill(os.getpid(), number))
    with pytest.raises(WidthlabError, match="stopped at step 11"):
        train("b", model, **keys)
    xr.testing.assert_equal(train("b", model, **keys), unbroken)
    assert "Resuming at step 11" in capsys.readouterr().out


def test_a_crash_loses_only_the_steps_since_the_timed_checkpoint(train, monkeypatch, capsys):
    unbroken = train("a")
    assert loop.CHECKPOINT_SECONDS < 60
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    at_update(monkeypatch, 6, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train("b")
    xr.testing.assert_equal(train("b"), unbroken)
    assert "Resuming at step 5" in capsys.readouterr().out


def test_more_steps_continue_a_run_and_fewer_do_not_harm_it(train, capsys):
    train("b", steps=18)
    xr.testing.assert_equal(train("b", steps=30), train("a", steps=30))
    xr.testing.assert_equal(train("b", steps=10), train("c", steps=10))
    train("b", steps=31)
    resumed = [line for line in capsys.readouterr().out.splitlines() if "Resuming" in line]
    assert resumed == ["Resuming at step 18.", "Resuming at step 30."]


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_is_reported_and_not_used(train, tmp_path, capsys, damage):
    whole = train("a", "fno")
    file = tmp_path / "a" / "run-steps30-f.nc"
    content = bytearray(file.read_bytes())
    if damage == "cut":
        del content[len(content) // 2 :]
    else:
        content[content.index(whole["model.layers.1.spectral"].values.tobytes()[:64])] ^= 1
    file.write_bytes(content)
    xr.testing.assert_equal(train("a", "fno"), whole)
    printed = capsys.readouterr()
    assert "damaged" in printed.err
    assert "Resuming" not in printed.out


def test_a_checkpoint_of_other_data_is_not_used(train, tmp_path, capsys):
    train("a")
    store.write(synthetic.noise().assign_attrs(digest="1"), tmp_path / "data.nc", "data")
    train("a")
    assert "trained on other data" in capsys.readouterr().err


def test_measuring_curvature_leaves_the_run_as_it_was(train):
    plain, measured = train("a", "fno"), train("b", "fno", curvature_steps=[0, 7, 30])
    xr.testing.assert_equal(measured.drop_dims("curvature_step"), plain)
    assert measured.distance_from_init[0] == 0 < measured.distance_from_init[1]


def test_the_tail_of_a_run_shorter_than_its_logging_is_its_end(train):
    run = train("a", steps=3, learning_rate=0.01)
    assert list(run.step) == [1, 3]
    assert outcome(run)["tail_loss"] == run.loss[-1] != run.loss[0]


def test_a_checkpoint_of_a_cpu_goes_on_on_a_gpu_and_both_are_recorded(train, monkeypatch):
    unbroken = train("a")
    train("b", steps=12)
    state = checkpoint._state
    gpus_own = {"random.cuda": torch.zeros(16, dtype=torch.uint8)}
    monkeypatch.setattr(checkpoint, "_state", lambda trainer: state(trainer) | gpus_own)
    monkeypatch.setattr(device, "name", lambda _: "cuda (a stand-in)")
    resumed = train("b")
    xr.testing.assert_equal(resumed, unbroken)
    assert resumed.attrs["device"] == f"{unbroken.attrs['device']}, then cuda (a stand-in)"


def test_a_run_no_better_than_the_mean_output_is_not_ok(train):
    dead = train("a", activation="relu", parametrisation="standard", width=1, learning_rate=0.01)
    mean = synthetic.noise().s[:7].var("sample").mean()
    assert dead.attrs["mean_predictor_loss"] == pytest.approx(float(mean))
    assert outcome(dead)["status"] == "collapsed"
    assert outcome(train("b", width=40, steps=300, learning_rate=0.02))["status"] == "ok"

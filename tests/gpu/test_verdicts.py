"""The guard on the fused layer, with real child processes and stand-ins for the kernel."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import synthetic
import torch

from widthlab import store
from widthlab.kernels import trial, verdicts
from widthlab.kernels.half_layer import torch_layer
from widthlab.kernels.tilings import Shape, Tiling
from widthlab.training import loop

CPU = torch.device("cpu")
STAND_IN = """
import os, resource, signal, time
from widthlab.kernels.half_layer import torch_layer

known = {}

def quick(operands, tiling):
    if id(operands) not in known:
        known[id(operands)] = operands, torch_layer(operands)
    return known[id(operands)][1]

def moody(operands, tiling):
    mood = operands.activation, tiling.points
    if mood == ("tanh", 128):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    if mood == ("silu", 128):
        time.sleep(600)
    if mood[0] == "relu":
        time.sleep(0.1)
    print("a compiler's remark")
    results = quick(operands, tiling)
    if mood[0] == "gelu" and tiling.points == 128:
        results.spectra[-1, -1, -1] += 0.05
    elif mood[0] == "gelu":
        raise RuntimeError("out of shared memory")
    return results

def interrupted(operands, tiling):
    os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.fixture
def children(tmp_path, monkeypatch):
    """Makes the CPU a machine that holds trials, and lists the processes that they start."""
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setenv("WIDTHLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(verdicts, "_machine", lambda _: ["a CPU"])
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: started.append(a) or run(*a, **k))
    return started


def layer_that_has_met(*activations):
    layer = verdicts.ChosenLayer()
    shapes = [Shape(100, 16, 16, 8, name, False, True, True) for name in activations]
    for shape in shapes:
        layer(trial.made_up(shape, 20, CPU))
    return layer, shapes


def test_only_a_tiling_that_is_right_and_faster_is_used(children, monkeypatch):
    monkeypatch.setattr(verdicts, "LAYER", "stand_in:moody")
    monkeypatch.setattr(verdicts, "PATIENCE", 2.0)
    layer, shapes = layer_that_has_met("selu", "tanh", "silu", "relu", "gelu")
    sound, crashing, hanging, _slower, _wrong = shapes
    for _ in range(2):
        layer.choose(CPU, None)
        assert set(layer.tilings) == {sound, crashing, hanging}
        assert layer.tilings[crashing] == layer.tilings[hanging] == Tiling(64, 16, 16, 4, 2)
        assert len(children) == 3


def test_an_interrupted_trial_gives_torchs_layer_and_no_verdict(children, monkeypatch, tmp_path):
    monkeypatch.setattr(verdicts, "LAYER", "stand_in:interrupted")
    assert layer_that_has_met("selu")[0].choose(CPU, None) == {}
    assert len(children) == 1
    assert not list(tmp_path.glob("cache/verdicts/*.json"))


def test_a_result_that_varies_or_holds_a_nan_fails():
    operands = trial.made_up(Shape(9, 16, 16, 8, "selu", True, True, True), 2, CPU)

    def spoilt(*errors):
        errors = iter(errors)
        return lambda operands: (results := torch_layer(operands))._replace(
            spectra=results.spectra + next(errors)
        )

    assert trial.agrees(spoilt(1e-3, 1e-3), operands)
    assert not trial.agrees(spoilt(0, 1e-3), operands)
    assert not trial.agrees(spoilt(torch.nan, torch.nan), operands)


def test_without_triton_a_gpu_takes_torchs_layer(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert layer_that_has_met("selu")[0].choose(torch.device("cuda"), None) == {}


def test_a_run_records_its_kernels_and_keeps_them_while_they_are_sound(
    children, monkeypatch, tmp_path
):
    used, seconds = [], {"torch": 2.0, 128: 1.0, 64: 3.0}
    stand_in = SimpleNamespace(triton_layer=lambda o, t: used.append(t.points) or torch_layer(o))
    monkeypatch.setitem(sys.modules, "widthlab.kernels.triton_layer", stand_in)
    monkeypatch.setattr(
        verdicts,
        "_tried",
        lambda request, _: [seconds[way.points if way else "torch"] for _, way in request.entries],
    )
    store.write(synthetic.noise((100,)), tmp_path / "data.nc", "data")

    def train(folder, steps):
        used.clear()
        run = synthetic.run("fno", precision="fp16", steps=steps)
        file = tmp_path / folder / f"run-steps{steps}-f.nc"
        result = loop.train(run, tmp_path / "data.nc", str(file), "cpu", {})
        return result.attrs["kernels"], set(used)

    def new_verdict(**times):
        (file,) = tmp_path.glob("cache/verdicts/*.json")
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
        seconds.update(zip(seconds, times.values(), strict=True))

    assert train("a", 2) == ("triton", {128})
    new_verdict(torch=1.0, large=3.0, small=2.0)
    assert train("a", 4) == ("triton", {128})
    assert train("b", 2) == ("torch", set())
    new_verdict(torch=2.0, large=None, small=1.0)
    assert train("b", 4) == ("torch", set())
    assert train("a", 6) == ("triton, then torch", set())
    assert train("c", 2) == ("triton", {64})

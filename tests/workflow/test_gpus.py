"""How jobs share GPUs, on a machine made to look as if it had three. Training stays on the CPU."""

import os
import re

import pytest
from studies import ROOT, Study

from widthlab import WidthlabError
from widthlab.engine import hardware, locks

PRETEND = f"""
from widthlab.engine import hardware

hardware.torch_cuda = lambda: (13, 0)

include: {str(ROOT / "workflow" / "Snakefile")!r}

for run in PLAN.jobs["train"].values():
    run.context["device"] = "cpu"
Path(os.environ[PLAN_VARIABLE]).write_text(PLAN.model_dump_json())

rule pretend:
    input: rules.all.input
"""
SMI = """#!/bin/sh
for n in 0 1 2; do
    if [ "$1" = -L ]; then echo "GPU $n: Some (UUID: GPU-{node}$n)"
    else echo "GPU-{node}$n, {driver}, {capability}"; fi
done
"""
MEETING = """
import os, pathlib, sys, time
from torch import nn

def build(width, input_shape, output_shape):
    if not sys.argv[0].endswith("train.py"):
        return nn.Conv1d(1, 1, 1)
    pathlib.Path(f"gpu-{os.environ.get('CUDA_VISIBLE_DEVICES')}-{os.getpid()}.met").touch()
    deadline = time.monotonic() + 120
    while len(list(pathlib.Path().glob("*.met"))) < 2:  # only jobs that run at once get past this
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return nn.Conv1d(1, 1, 1)
"""


def fake_smi(folder, node="a", driver="580.65.06", capability="9.0"):
    (folder / "nvidia-smi").write_text(SMI.format(node=node, driver=driver, capability=capability))
    (folder / "nvidia-smi").chmod(0o755)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "meeting.py").write_text(MEETING)
    return Study(tmp_path, models=["own"], own_models={"own": "meeting.py:build"}, seeds=[0, 1])


@pytest.fixture
def with_gpus(study):
    fake_smi(study.folder)
    study.env["PATH"] = f"{study.folder}:{study.env['PATH']}"
    study.env.pop("CUDA_VISIBLE_DEVICES", None)
    (study.folder / "pretend.smk").write_text(PRETEND)
    return ["--snakefile", "pretend.smk"]


def gpus_met(study):
    return sorted(file.name.split("-")[1] for file in study.folder.glob("*.met"))


def test_two_jobs_get_two_of_the_visible_gpus(study, with_gpus):
    study.env["CUDA_VISIBLE_DEVICES"] = "2,1"
    study.train(*with_gpus, "--resources", "gpu=2")
    assert gpus_met(study) == ["1", "2"]


def test_without_a_limit_each_gpu_takes_one_job(study, with_gpus):
    study.env["CUDA_VISIBLE_DEVICES"] = "1"
    study.change(models=["don"])
    output = study.train(*with_gpus)
    assert len(re.findall(r"resources:.*gpu=1,", output)) == 2
    starts, ends = (
        [match.start() for match in re.finditer(pattern, output)]
        for pattern in (r"rule train:", r"Finished jobid: \d+ \(Rule: train\)")
    )
    assert starts[0] < ends[0] < starts[1]


def test_auto_picks_the_papers_study_and_more_gpus_than_exist_are_refused(study, with_gpus):
    (study.folder / "t.yaml").write_text("study: auto")
    assert "study paper (auto: 3 GPUs found) on cuda" in study.run(*with_gpus, "--dry-run")
    assert "only 3 can be seen" in study.run(*with_gpus, "-n", "--resources", "gpu=4", ok=False)


def test_without_a_gpu_gpu_1_leaves_no_core_idle_and_cuda_is_refused(study):
    study.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "no GPU is visible" in study.run("--config", "device=cuda", ok=False)
    assert not study.out.exists()
    study.train("--resources", "gpu=1")
    assert len(gpus_met(study)) == 2


@pytest.fixture
def smi_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")


@pytest.mark.parametrize(
    ("cuda", "driver", "capability", "advice"),
    [
        ((13, 0), "535.104.05", "8.0", "cu126"),
        ((13, 0), "580.65.06", "7.0", "cu126"),
        ((13, 0), "570.26", "10.0", "cu128"),
        ((12, 6), "580.65.06", "12.0", "cu130"),
        ((13, 0), "470.82", "7.5", "update the driver"),
    ],
)
@pytest.mark.usefixtures("smi_on_path")
def test_a_torch_that_cannot_run_on_the_gpu_is_found_while_planning(
    tmp_path, monkeypatch, cuda, driver, capability, advice
):
    fake_smi(tmp_path, driver=driver, capability=capability)
    monkeypatch.setattr(hardware, "torch_cuda", lambda: cuda)
    found = hardware.find_hardware("auto", False, None)
    assert found.device == "cpu"
    assert advice in found.reason
    for wanted, limit in (("auto", 1), ("cuda", None)):
        with pytest.raises(WidthlabError, match=advice):
            hardware.find_hardware(wanted, False, limit)


def test_torchs_cuda_version_is_known_without_importing_it():
    import torch

    assert ".".join(map(str, hardware.torch_cuda())) == (torch.version.cuda or "")


@pytest.mark.usefixtures("smi_on_path")
def test_two_allocations_that_both_see_gpu_0_hold_different_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(locks.time, "sleep", lambda _: pytest.fail("it waited for the other"))
    fake_smi(tmp_path, "a")
    with locks.own_gpu(hardware.visible_gpus()):
        fake_smi(tmp_path, "b")
        with locks.own_gpu(hardware.visible_gpus()):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"

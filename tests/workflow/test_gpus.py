"""How jobs share GPUs, on a machine made to look as if it had three. Training stays on the CPU."""

import os
import re
from collections import Counter

import pytest
from studies import ROOT, TINY, Study

from widthlab import WidthlabError
from widthlab.cli import plan as plan_command
from widthlab.engine import hardware, locks
from widthlab.studies.planning import plan_study, whole_config
from widthlab.training.dry_step import Cost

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
    output = study.train(*with_gpus, "--config", "device=cuda")
    assert len(re.findall(r"resources:.*gpu=1,", output)) == 2
    starts, ends = (
        [match.start() for match in re.finditer(pattern, output)]
        for pattern in (r"rule train:", r"Finished jobid: \d+ \(Rule: train\)")
    )
    assert starts[0] < ends[0] < starts[1]


def test_small_runs_leave_the_gpu_alone_and_train_side_by_side(study, with_gpus):
    study.change(models=["don"])
    output = study.train(*with_gpus, "--resources", "gpu=1")
    assert len(re.findall(r"resources:.*gpu=0,", output)) == len(study.runs()) == 2
    assert output.rindex("rule train:") < output.index("(Rule: train)")
    assert not any("Using GPU" in log.read_text() for log in study.out.glob("logs/train/**/*.log"))


def test_on_a_cluster_small_runs_keep_out_of_the_partition_with_gpus(study):
    study.change(models=["don"], seeds=[0], variants={"short": {}, "long": {"steps": 10**6}})
    options = ["--profile", ROOT / "profiles" / "slurm", "--dry-run"]
    options += ["--default-resources", "slurm_partition=cpu"]
    output = study.run(*options, "--set-resources", "train:slurm_partition=gpu")
    pattern = r"(?s)rule (train\w*):.*?steps(\d+)-.*?resources:([^\n]*)"
    requests = {
        (rule, steps, *sorted(re.findall(r"\bgpu=\d|slurm_partition=\w+", resources)))
        for rule, steps, resources in re.findall(pattern, output)
    }
    assert requests == {
        ("train_small", "20", "gpu=0", "slurm_partition=cpu"),
        ("train", "1000000", "gpu=1", "slurm_partition=gpu"),
    }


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


@pytest.fixture
def planned(tmp_path, monkeypatch, smi_on_path):
    fake_smi(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hardware, "torch_cuda", lambda: (13, 0))
    generated = {"paper": {"problems": {"burgers": {"source": "generate"}}}}

    def planned(cluster=False, studies=generated, **config):
        return plan_study(whole_config(config | {"studies": studies}), cluster, gpus=1)

    return planned


def test_the_quick_study_is_the_same_jobs_with_a_gpu_as_without(planned):
    with_gpu, without = (planned(study="quick", device=name) for name in ("auto", "cpu"))
    assert with_gpu.hardware.device == "cuda"
    assert with_gpu.plan == without.plan


@pytest.mark.parametrize("cluster", [False, True])
def test_the_papers_runs_take_a_gpu_and_so_does_any_run_under_device_cuda(planned, cluster):
    def requests(**config):
        jobs = planned(cluster, **config).plan.jobs["train"].values()
        return Counter((job.resources["gpu"], job.context["device"]) for job in jobs)

    assert requests(study="quick") == {(0, "cpu"): 54}
    assert requests(study="quick", device="cuda") == {(1, "cuda"): 54}
    assert requests(study="paper") == {(1, "cuda"): 90}


def test_plan_times_each_run_on_its_own_device(planned, monkeypatch):
    seconds = {"cpu": 1.0, "cuda": 1e-4}
    monkeypatch.setattr(plan_command, "cost", lambda run, _, on: Cost(seconds[on], 0, 0))
    monkeypatch.setattr(plan_command, "_start_seconds", lambda: 0)
    keys = TINY | {"seeds": [0, 1, 2], "variants": {"short": {}, "long": {"steps": 10**6}}}
    printed = plan_command.plan(planned(study="t", studies={"t": keys}), cores=4)
    assert re.search(r"cpu +3 +1000.0 +0:00:20.*\n.*cuda +3 +0.1 +0:01:40", printed)
    assert "Time: 0:05:00, training 4 at a time, at most 1 on a GPU" in printed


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

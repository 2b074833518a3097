"""How jobs share cards, on a machine made to look as if it had three. Training stays on the CPU."""

import re

import pytest
from studies import ROOT, Study

PRETEND = f"""
from widthlab.engine import hardware

hardware.torch_has_cuda = lambda: True

include: {str(ROOT / "workflow" / "Snakefile")!r}

for planned in PLAN.jobs["train"].values():
    planned.context["device"] = "cpu"

rule pretend:
    input: rules.all.input
"""
MEETING = """
import os, pathlib, sys, time
from torch import nn

def build(width, input_shape, output_shape):
    if not sys.argv[0].endswith("train.py"):
        return nn.Conv1d(1, 1, 1)
    pathlib.Path(f"card-{os.environ.get('CUDA_VISIBLE_DEVICES')}-{os.getpid()}.met").touch()
    deadline = time.monotonic() + 120
    while len(list(pathlib.Path().glob("*.met"))) < 2:  # only jobs that run at once get past this
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return nn.Conv1d(1, 1, 1)
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "meeting.py").write_text(MEETING)
    return Study(tmp_path, models=["own"], own_models={"own": "meeting.py:build"}, seeds=[0, 1])


@pytest.fixture
def with_cards(study):
    smi = study.folder / "nvidia-smi"
    smi.write_text('#!/bin/sh\nfor n in 0 1 2; do echo "GPU $n: Card (UUID: GPU-a$n)"; done\n')
    smi.chmod(0o755)
    study.env["PATH"] = f"{study.folder}:{study.env['PATH']}"
    study.env.pop("CUDA_VISIBLE_DEVICES", None)
    (study.folder / "pretend.smk").write_text(PRETEND)
    return ["--snakefile", "pretend.smk"]


def cards_met(study):
    return sorted(file.name.split("-")[1] for file in study.folder.glob("*.met"))


def test_two_jobs_get_two_of_the_visible_cards(study, with_cards):
    study.env["CUDA_VISIBLE_DEVICES"] = "2,1"
    study.train(*with_cards, "--resources", "gpu=2")
    assert cards_met(study) == ["1", "2"]


def test_without_a_limit_each_card_takes_one_job(study, with_cards):
    study.env["CUDA_VISIBLE_DEVICES"] = "1"
    study.change(models=["don"])
    output = study.train(*with_cards)
    assert len(re.findall(r"resources:.*gpu=1,", output)) == 2
    starts, ends = (
        [match.start() for match in re.finditer(pattern, output)]
        for pattern in (r"rule train:", r"Finished jobid: \d+ \(Rule: train\)")
    )
    assert starts[0] < ends[0] < starts[1]


def test_auto_picks_the_papers_study_and_more_cards_than_exist_are_refused(study, with_cards):
    (study.folder / "t.yaml").write_text("study: auto")
    assert "study paper (auto: 3 GPUs found) on cuda" in study.run(*with_cards, "--dry-run")
    assert "only 3 can be seen" in study.run(*with_cards, "-n", "--resources", "gpu=4", ok=False)


def test_without_a_card_gpu_1_leaves_no_core_idle_and_cuda_is_refused(study):
    study.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "no GPU is visible" in study.run("--config", "device=cuda", ok=False)
    assert not study.out.exists()
    study.train("--resources", "gpu=1")
    assert len(cards_met(study)) == 2

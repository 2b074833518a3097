"""Which calls count as a cluster's. None of this needs SLURM."""

import pytest
from studies import ROOT, Study

PROFILE = ["--profile", ROOT / "profiles" / "slurm"]


@pytest.mark.parametrize(
    ("options", "device"),
    [
        (PROFILE, "cuda"),
        (["--executor", "slurm", "--jobs", "4"], "cuda"),
        ([*PROFILE, "--resources", "gpu=0"], "cpu"),
        (["--jobs", "4"], "cpu"),
    ],
)
def test_only_a_remote_executor_promises_gpus(tmp_path, options, device):
    study = Study(tmp_path)
    study.env["CUDA_VISIBLE_DEVICES"] = ""
    assert f"(as configured) on {device};" in study.run("--dry-run", *options)

"""One study goes through the SLURM profile in three calls, and each test looks at one aspect."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import xarray as xr
import yaml
from cluster.one_node import one_node, wait_for
from studies import Study

pytestmark = pytest.mark.slurm

KEYS = {"steps": 12_000, "log_every": 100}
SITE = {
    "default-resources": {"slurm_account": "lab", "slurm_partition": "cpu"},
    "set-resources": {"train": {"slurm_partition": "gpu"}},
    "resources": {"runtime": 18},
    "slurm-status-command": "squeue",  # this cluster keeps no accounts
    "slurm-init-seconds-before-status-checks": 1,
}


class ClusterStudy(Study):
    def __init__(self, folder, commands):
        super().__init__(folder, **KEYS)
        self.env["PATH"] = f"{commands}{os.pathsep}{self.env['PATH']}"
        (folder / "site.yaml").write_text(yaml.safe_dump(SITE))
        # Snakemake does not quote Python's path for a cluster job, so it must have no spaces.
        self.venv = commands.with_name("venv")
        self.venv.symlink_to(sys.prefix)

    def command(self, *options):
        profiles = ["--profile", self.root / "profiles" / "slurm", "--profile", "site.yaml"]
        _, *arguments = super().command(*profiles, *options)
        return [self.venv / "bin" / "python", "-m", "snakemake", *arguments]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with one_node(tmp_path_factory.mktemp("slurm")) as commands:
        study = ClusterStudy(tmp_path_factory.mktemp("on a cluster"), commands)
        # The GPU is a placeholder: a run that insists on it fails. Left to itself it needs none.
        study.train("--retries", "0", "--config", "device=cuda", ok=False)
        failure = _training_log(study)
        _train_on_the_cpu_with_mishaps(study)
        study.run("--until", "summary")
        yield SimpleNamespace(study=study, jobs=_jobs(study), failure=failure)


def _train_on_the_cpu_with_mishaps(study):
    """Cancel the job midway, and leave the config file half edited for its retry."""
    command = study.command("--until", "train_small")
    with subprocess.Popen(command, cwd=study.folder, env=study.env) as snakemake:
        try:
            wait_for(lambda: "loss" in _training_log(study))
            (study.folder / "t.yaml").write_text("studies: {t: {learning_rate: [")
            study.call(["scancel", "--me"])
            assert snakemake.wait(300) == 0
        finally:
            snakemake.terminate()
    study.change()


def _training_log(study):
    return "".join(log.read_text() for log in study.out.glob("logs/train/**/*.log"))


def _jobs(study):
    """Every job that SLURM has seen, oldest first."""
    fields = {"rule": "Comment", "state": "State", "partition": "Partition", "account": "Account"}
    fields |= {"time": "TimeLimit", "memory": "MinMemory", "gpus": "tres-per-job"}
    layout = ",".join(f"{field}:|" for field in fields.values())
    listing = study.call(["squeue", "--noheader", "--states=all", "--sort=i", "--Format", layout])
    rows = [line.split("|")[:-1] for line in listing.splitlines()]
    jobs = pd.DataFrame(rows, columns=list(fields))
    return jobs.assign(rule=jobs.rule.str.extract(r"rule_(train_small|[a-z]+)")[0])


def test_only_training_asks_for_a_gpu_and_a_small_run_does_not(cluster):
    on_cpus = cluster.jobs.query("rule != 'train'")
    assert set(on_cpus.rule) == {"data", "baselines", "train_small", "evaluate"}
    assert not on_cpus.gpus.str.contains("gpu").any()
    assert list(cluster.jobs.query("rule == 'train'").gpus) == ["gres:gpu:1"]


def test_training_never_falls_back_to_the_cpu_in_silence(cluster):
    assert "This job needs a GPU" in cluster.failure


def test_the_site_file_sets_account_and_partitions(cluster):
    assert set(cluster.jobs.account) == {"lab"}
    assert list(cluster.jobs.partition) == [
        "gpu" if rule == "train" else "cpu" for rule in cluster.jobs.rule
    ]


def test_a_retry_asks_for_more_up_to_the_time_limit(cluster):
    first, retry = cluster.jobs.query("rule == 'train_small'").itertuples()
    assert (first.state, retry.state) == ("CANCELLED", "COMPLETED")
    assert (first.time, retry.time) == ("11:00", "18:00")
    assert int(retry.memory.rstrip("M")) == 2 * int(first.memory.rstrip("M"))


def test_a_cancelled_run_resumes(cluster):
    (step,) = re.findall(r"Resuming at step (\d+)", _training_log(cluster.study))
    assert 0 < int(step) < KEYS["steps"]


def test_the_numbers_are_those_of_a_local_run(cluster, tmp_path):
    local = Study(tmp_path, **KEYS)
    local.run("--config", "device=cpu", "--until", "summary")
    (here,), (there,) = local.runs(), cluster.study.runs()
    assert here.name == there.name
    xr.testing.assert_equal(xr.load_dataset(here), xr.load_dataset(there))
    tables = (study.summary().drop(columns="seconds") for study in (local, cluster.study))
    pd.testing.assert_frame_equal(*tables, check_exact=True)

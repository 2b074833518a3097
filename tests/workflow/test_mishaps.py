"""Failed runs, and other people's machines."""

import errno
import fcntl
import subprocess
import sys

import numpy as np
import psutil
import pytest
import scipy.io
from studies import BIN, FEW, TINY, Study

from widthlab.engine import locks
from widthlab.engine.jobs import command
from widthlab.studies.planning import plan_study

FRAGILE = """
import os, pathlib, signal
from torch import nn

def build(width, input_shape, output_shape):
    if pathlib.Path("broken").exists() and width == 5:
        raise MemoryError
    if pathlib.Path("broken").exists() and width == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return nn.Sequential(nn.Conv1d(1, width, 1), nn.Conv1d(width, 1, 1))
"""
NO_FLOCK = """
import errno, fcntl

def refuse(*_):
    raise OSError(errno.ENOLCK, "No locks available")

fcntl.flock = fcntl.lockf = refuse
"""
HOLDER = """
import pathlib, sys
from widthlab.engine import locks

with locks.first_free([pathlib.Path(sys.argv[1])]):
    print("held", flush=True)
    input()
"""


def test_failed_runs_are_reported_as_such_and_the_next_call_retries_them(tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)
    (tmp_path / "broken").touch()
    study = Study(
        tmp_path, models=["own"], own_models={"own": "fragile.py:build"}, widths=[4, 5, 6]
    )
    output = study.run(ok=False)
    assert "ran out of memory" in output
    assert "Traceback" not in output
    table = study.summary().set_index("width")
    assert list(table.status.sort_index() == "failed") == [False, True, True]
    assert "MemoryError" in (study.out / table.log[5]).read_text()
    report, status = (study.out / "report.html").read_text(), study.widthlab("status")
    assert "2 failed" in status
    assert all(log in report and log in status for log in table.log[[5, 6]])

    (tmp_path / "broken").unlink()
    pending = study.pending()
    assert (pending["train"], pending["report"]) == (2, 1)
    study.run("results/t/summary.csv")
    assert len(study.runs()) == 3
    assert "failed" not in set(study.summary().status)


def test_a_read_only_home_no_flock_and_a_folder_named_like_a_number(tmp_path):
    study = Study(tmp_path)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(NO_FLOCK)
    (tmp_path / "home").touch()  # nothing can be made below a file, not even by root
    study.env = {key: value for key, value in study.env.items() if "CACHE" not in key}
    study.env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": f"{study.root}/src:{tmp_path}/site"}
    options = ["--configfile", "t.yaml", "--until", "train", "--config", "results=2024_01"]
    study.call([BIN / "widthlab", "run", *options])
    assert len(list(tmp_path.glob("2024_01/t/runs/**/*.nc"))) == 1


def test_without_flock_a_killed_jobs_lock_is_free_at_once(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    lock, pipes = tmp_path / "run.lock", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", NO_FLOCK + HOLDER, lock], **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert locks.is_held(lock)
        holder.kill()
    assert lock.exists()
    monkeypatch.setattr(locks.time, "sleep", lambda _: pytest.fail("it waited"))
    with locks.first_free([lock]):
        pass


def test_no_command_grows_with_the_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = {f"rate{n}": {"learning_rate": n / 1000} for n in range(1, 201)}
    plan = plan_study({"study": "t", "studies": {"t": TINY | {"variants": variants}}}).plan
    assert len(plan.jobs["figures"]["figures"].outputs) > 400
    assert len(" ".join(command(plan.save(), "figures", "figures"))) < 1000


def test_planning_reads_a_file_once_and_asks_for_the_memory_that_took(tmp_path, monkeypatch):
    u = np.random.default_rng(0).standard_normal((40, FEW["grid"])).cumsum(1)
    scipy.io.savemat(tmp_path / "a.mat", {"input": u, "output": u.cumsum(1)})
    problem = {"file": str(tmp_path / "a.mat"), "input_axes": "sample x", "output_axes": "sample x"}
    config = {"study": "t", "studies": {"t": TINY | {"problems": {"a": problem}}}}
    (first,) = plan_study(config).plan.jobs["data"].values()
    assert first.resources["mem_mb"] > 1500 + psutil.Process().memory_info().rss / 2e6
    for reader in ("loadmat", "whosmat"):
        monkeypatch.setattr(
            scipy.io, reader, lambda *_, **__: pytest.fail("it read the file again")
        )
    assert list(plan_study(config).plan.jobs["data"].values()) == [first]


def test_a_job_refuses_data_that_changed_after_planning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    u = np.random.default_rng(0).standard_normal((40, 16)).cumsum(1)
    np.savez("a.npz", input=u, output=u.cumsum(1))
    plan = plan_study(
        {"study": "t", "studies": {"t": TINY | {"problems": {"a": {"file": "a.npz"}}}}}
    ).plan
    np.savez("a.npz", input=u, output=-u.cumsum(1))
    done = subprocess.run(command(plan.save(), "data", *plan.jobs["data"]), capture_output=True)
    assert b"changed after the study started" in done.stderr
    assert not list(tmp_path.rglob("*.nc"))

"""Stop the real command midway, and call it again."""

import os
import pty
import re
import signal
import subprocess
import termios
import time
from contextlib import suppress

import pytest
import xarray as xr
from studies import Study

KEYS = {"steps": 6000, "batch_size": 5, "log_every": 100}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("unbroken"), **KEYS)
    study.train()
    return xr.load_dataset(study.runs()[0])


def logs(study):
    return "".join(log.read_text() for log in study.out.glob("logs/train/**/*.log"))


@pytest.fixture
def start():
    """Start a study in a process group of its own, and return once a run has taken a step."""
    started = []

    def start(study):
        earlier = logs(study).count("step 1/")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = study.command("--until", "train")
        started.append(
            subprocess.Popen(command, cwd=study.folder, env=study.env, process_group=0, **quiet)
        )
        while logs(study).count("step 1/") == earlier:
            assert started[-1].poll() is None
            time.sleep(0.01)
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_then_the_same_command(tmp_path, start, unbroken, number):
    study = Study(tmp_path, **KEYS)
    process = start(study)
    os.killpg(process.pid, number)
    process.wait(120)
    assert study.runs() == []
    step = re.search(r"paused +(\d+)/6000", study.widthlab("status"))[1]
    study.train()
    assert f"Resuming at step {step}." in logs(study)
    xr.testing.assert_equal(xr.load_dataset(study.runs()[0]), unbroken)


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["snakemake", "all"])
def test_kill_9_then_the_unlock_that_the_message_gives(tmp_path, start, unbroken, kill):
    study = Study(tmp_path, **KEYS)
    process = start(study)
    kill(process.pid, signal.SIGKILL)
    process.wait()
    assert "snakemake --unlock" in study.train(ok=False)
    study.run("--unlock")
    study.train()
    xr.testing.assert_equal(xr.load_dataset(study.runs()[0]), unbroken)
    if kill is os.kill:  # the job lived on, and its work was not done again
        assert "Resuming at step 6000." in logs(study)


def test_a_mistyped_setting_and_ctrl_c_cost_nothing_and_more_steps_continue(
    tmp_path, start, unbroken
):
    study = Study(tmp_path, **KEYS | {"steps": 5000})
    study.train()
    finished = study.runs()[0].read_bytes()
    study.change(steps=50_000_000, learning_rate=1e-4)
    process = start(study)
    assert re.search(r"running +\d+/50000000 +\d\S+ +\S*\d", study.widthlab("status"))
    os.killpg(process.pid, signal.SIGINT)
    process.wait(120)
    assert [run.read_bytes() for run in study.runs()] == [finished]

    study.change(steps=6000, learning_rate=1e-3)
    study.train()
    assert "Resuming at step 5000." in logs(study)
    xr.testing.assert_equal(xr.load_dataset(study.runs()[1]), unbroken)


def test_a_terminal_gets_a_bar_and_the_log_plain_lines(tmp_path):
    study = Study(tmp_path)
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    command = study.command("--until", "train", "--quiet", "all")
    process = subprocess.Popen(command, cwd=study.folder, env=study.env, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # reading ends in an error once the other side closes
        while chunk := os.read(terminal, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"don antiderivative m=4 seed 0:   0%|" in shown
    assert re.search(r"^step 20/20  loss \S+  left 0:00:00$", logs(study), re.MULTILINE)
    assert "%|" not in logs(study)

import sys

import numpy as np
import pytest
import torch

from widthlab.engine import fingerprint
from widthlab.engine.jobs import Job, Plan
from widthlab.engine.running import current_job

MAIN = '''"""Prose."""
from parts.scale import twice

def build(x: int) -> str:
    return f"{twice(x):>{x}}"
'''


@pytest.fixture
def digest_of(tmp_path):
    def digest_of(main=MAIN, factor="def twice(x): return 2 * x", unused="", package=None):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (folder / "parts").mkdir(parents=True)
        (folder / "main.py").write_text(main)
        (folder / "parts" / "scale.py").write_text("from .factor import twice")
        (folder / "parts" / "factor.py").write_text(factor)
        if package:
            (folder / "parts" / "__init__.py").write_text(package)
        (folder / "unused.py").write_text(unused)
        return fingerprint.code_digest(f"{folder / 'main.py'}:build")

    return digest_of


def test_behaviour_counts_through_imports_and_prose_does_not(digest_of):
    reworded = MAIN.replace("Prose", "Other").replace("x: int", "x  # why\n").replace('"', "'")
    assert digest_of(reworded) == digest_of(unused="x = 1") == digest_of()
    assert digest_of(factor="def twice(x): return 2.0 * x") != digest_of()
    assert digest_of(MAIN.replace(">{", "<{")) != digest_of()


def test_the_digest_is_the_same_under_every_python(digest_of):
    assert digest_of() == "8861d7b6c5f5"  # as under 3.11, 3.12 and 3.13


def test_a_packages_own_file_counts_and_an_errors_wording_does_not(digest_of):
    main = "import parts.scale"
    assert digest_of(main, package="A = 1") != digest_of(main, package="A = 2")
    assert digest_of("raise KeyError('no')") == digest_of("raise KeyError(f'not {1}')")
    assert digest_of("raise KeyError('no')") != digest_of("raise OSError('no')")


def test_libraries_beside_an_installed_package_do_not_count(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site)
    (site / "users_net.py").write_text("import library")
    digests = set()
    for version in "12":
        (site / "library.py").write_text(f"VERSION = {version}")
        forget()
        digests.add(fingerprint.code_digest("users_net:build"))
    assert len(digests) == 1


def forget():
    fingerprint.code_digest.cache_clear()
    fingerprint._parse.cache_clear()


@pytest.fixture
def planned_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text("build = 1")
    plan = Plan(study="s", folder=tmp_path)
    plan.add("train", "runs", "one", Job(code=(f"{tmp_path / 'model.py'}:build",)))
    ((name, job),) = plan.jobs["train"].items()
    monkeypatch.setattr(sys, "argv", ["", str(plan.save()), "train", name])
    return job


def test_a_job_refuses_to_start_after_an_edit(planned_job, tmp_path):
    with current_job() as running:
        assert running.outputs == planned_job.outputs
    (tmp_path / "model.py").write_text("build = 2")
    forget()
    with pytest.raises(SystemExit, match="changed after the study started"), current_job():
        pass


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_a_lack_of_memory_is_named_and_the_trace_is_left_in_the_log(planned_job, allocate):
    with pytest.raises(SystemExit, match=r"ran out of memory.*batch_size"), current_job():
        allocate(2**58)
    assert "Traceback" in planned_job.log.read_text()

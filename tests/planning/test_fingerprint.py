import json
import sys

import pytest

from widthlab.engine import fingerprint
from widthlab.engine.jobs import Job
from widthlab.engine.running import current_job

MAIN = '''"""Prose."""
from parts.scale import twice

def build(x: int) -> str:
    return f"{twice(x):>{x}}"
'''


@pytest.fixture
def digest_of(tmp_path):
    def digest_of(main=MAIN, factor="def twice(x): return 2 * x", unused=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (folder / "parts").mkdir(parents=True)
        (folder / "main.py").write_text(main)
        (folder / "parts" / "scale.py").write_text("from .factor import twice")
        (folder / "parts" / "factor.py").write_text(factor)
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


@pytest.mark.parametrize("edited", ["model.py", "data.txt"])
def test_a_job_refuses_to_start_after_an_edit(tmp_path, monkeypatch, capsys, edited):
    for name in ("model.py", "data.txt"):
        (tmp_path / name).write_text("build = 1")
    data = tmp_path / "data.txt"
    job = Job(
        (f"{tmp_path / 'model.py'}:build",), {}, files={str(data): fingerprint.file_digest(data)}
    )
    monkeypatch.setattr(sys, "argv", ["", job.order, "--log", str(tmp_path / "log")])
    with current_job() as running:
        assert running.fingerprint == json.loads(sys.argv[1])["fingerprint"]

    (tmp_path / edited).write_text("build = 2")
    fingerprint.code_digest.cache_clear()
    fingerprint._parse.cache_clear()
    with pytest.raises(SystemExit), current_job():
        pass
    assert "changed after the study started" in capsys.readouterr().err

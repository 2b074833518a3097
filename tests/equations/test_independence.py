"""An edit makes stale only the data that it could change."""

import shutil
from pathlib import Path

import pytest

import widthlab
from widthlab.data.equations import EQUATIONS
from widthlab.engine import fingerprint


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("readers/*.py", set()),
        ("download.py", set()),
        ("equations/burgers_file.py", set()),
        ("equations/burgers_solver.py", {"burgers"}),
        ("equations/antiderivative.py", {"antiderivative"}),
    ],
)
def test_generated_data_depends_on_its_own_equation(tmp_path, monkeypatch, edited, stale):
    def digests(name, pattern):
        copy = shutil.copytree(Path(widthlab.__file__).parent, tmp_path / name / "widthlab")
        for file in (copy / "data").glob(pattern):
            file.write_text(file.read_text() + "\nEDITED = 1\n")
        monkeypatch.setattr(fingerprint, "_SOURCE", copy.parent)
        digest = fingerprint.code_digest.__wrapped__
        return {key: digest("widthlab.data.build", code) for key, code in EQUATIONS.items()}

    before, after = digests("before", "nothing"), digests("after", edited)
    assert {name for name in EQUATIONS if before[name] != after[name]} == stale

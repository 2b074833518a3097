"""Install widthlab outside the checkout, and run the quick study in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
import venv

import pandas as pd
import pytest
from studies import ROOT

pytestmark = pytest.mark.install


def call(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def wheel(folder):
    """Built from the source archive, so that a file missing from either is noticed."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return [next(folder.glob("*.whl"))]


def git_url(folder):
    """With the oldest torch that widthlab allows. The wheel gets pip's choice, the newest."""
    oldest = re.search(r'"torch>=([\d.]+),<', (ROOT / "pyproject.toml").read_text())[1]
    return [f"git+{ROOT.as_uri()}", f"torch=={oldest}.*"]


@pytest.fixture(params=[wheel, git_url])
def installed(request, tmp_path):
    """A new environment, into which pip brings every dependency itself."""
    prefix = tmp_path / "an environment"
    venv.create(prefix, symlinks=True, with_pip=True)
    call(prefix / "bin" / "python", "-m", "pip", "install", *request.param(tmp_path), cwd=tmp_path)
    yield prefix
    shutil.rmtree(prefix)  # torch's CUDA libraries take gigabytes


def test_an_installed_package_runs_the_quick_study(installed, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    widthlab = installed / "bin" / "widthlab"

    planned = call(widthlab, "run", "--profile", "profiles/slurm", "-n", "-p", cwd=folder)
    assert "jobs go to a cluster" in planned
    (script,) = installed.glob("lib/*/site-packages/widthlab/bundled/workflow/scripts/train.py")
    assert str(script) in planned

    call(widthlab, "run", "--config", "study=quick", cwd=folder)
    results = folder / "results" / "quick"
    assert set(pd.read_csv(results / "summary.csv").status) == {"ok"}
    figures = {figure.name[:5] for figure in results.glob("figures/fig*.pdf")}
    assert figures == {f"fig{number:02}" for number in range(1, 11)}
    assert (results / "report.html").is_file()

    # The kernels make private calls, which must hold at both ends of torch's range.
    python = installed / "bin" / "python"
    call(python, "-m", "pip", "install", "pytest", "hypothesis", cwd=folder)
    call(python, "-m", "pytest", "tests/models", "tests/training/test_step.py", cwd=ROOT)
    call(python, "-c", "from widthlab.kernels import products; assert products._ONEDNN", cwd=folder)

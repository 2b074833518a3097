"""What the package, its environments and its citation declare agrees with the code."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from studies import ROOT

import widthlab
from widthlab.paths import package_alone

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = {canonicalize_name(need.name): need for need in map(Requirement, PROJECT["dependencies"])}


def test_every_imported_library_is_a_dependency():
    graph = grimp.build_graph("widthlab", include_external_packages=True, cache_dir=None)
    imported = {name.partition(".")[0] for name in graph.modules} - sys.stdlib_module_names
    providers = packages_distributions()
    libraries = {canonicalize_name(providers[name][0]) for name in imported - {"widthlab"}}
    # Parts of jinja2, of pydantic and of torch's CUDA builds.
    assert libraries <= {*NEEDED, "markupsafe", "pydantic-core", "triton"}


def test_the_conda_environment_pins_all_that_a_job_needs():
    entries = yaml.safe_load((ROOT / "envs" / "widthlab.yaml").read_text())["dependencies"]
    pinned = dict(entry.split("==") for entry in entries)
    on_conda_forge = {"torch": "pytorch", "matplotlib": "matplotlib-base"}
    for name, need in NEEDED.items():
        if not name.startswith("snakemake"):
            assert pinned[on_conda_forge.get(name, name)] in need.specifier


def test_a_conda_job_imports_this_package_and_none_of_its_neighbours(tmp_path):
    code = "import importlib.util as u; print(u.find_spec('widthlab').origin, u.find_spec('yaml'))"
    folder = package_alone(tmp_path)
    found = subprocess.check_output([sys.executable, "-S", "-c", code], env={"PYTHONPATH": folder})
    assert found.decode() == f"{folder}/widthlab/__init__.py None\n"
    assert (folder / "widthlab" / "__init__.py").samefile(widthlab.__file__)


def test_one_version_everywhere():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert citation["version"] == widthlab.__version__ == PROJECT["version"]
    assert f"## {widthlab.__version__}" in (ROOT / "CHANGELOG.md").read_text()

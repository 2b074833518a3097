import subprocess
import sys

import pytest
import xarray as xr

from widthlab import WidthlabError, store

FULL_DISK = """
import pathlib, resource, signal, sys
import numpy as np, xarray as xr
from widthlab import WidthlabError
from widthlab import store
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    store.write(xr.Dataset({"a": ("i", np.ones(100_000))}), pathlib.Path(sys.argv[1]), "run")
except WidthlabError as error:
    print(error, flush=True)
"""


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    store.write(xr.Dataset({"a": 1}), tmp_path / "f.nc", "run")
    command = [sys.executable, "-c", FULL_DISK, tmp_path / "f.nc"]
    assert "disk full" in subprocess.run(command, capture_output=True, text=True).stdout
    assert [file.name for file in tmp_path.iterdir()] == ["f.nc"]
    assert store.read(tmp_path / "f.nc", "run").a == 1


def test_files_of_another_kind_or_a_later_format_are_refused(tmp_path, monkeypatch):
    store.write(xr.Dataset(), tmp_path / "f.nc", "data")
    with pytest.raises(WidthlabError, match="not a widthlab run file"):
        store.read(tmp_path / "f.nc", "run")
    monkeypatch.setattr(store, "FORMAT_VERSION", 0)
    with pytest.raises(WidthlabError, match="newer widthlab"):
        store.read(tmp_path / "f.nc", "data")

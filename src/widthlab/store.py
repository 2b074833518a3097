"""Result files: written whole or not at all, checksummed, and marked with a format version."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import xarray as xr

from widthlab import __version__
from widthlab.errors import WidthlabError

# No file is written while it can be read, and many cluster file systems have no locks to give.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")

FORMAT_VERSION = 2


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block completes."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise WidthlabError(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(text: str, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write(dataset: xr.Dataset, path: Path, contents: str) -> None:
    """Store `dataset` as a NetCDF file of the given contents, such as "data" or "run"."""
    stamped = dataset.drop_encoding().assign_attrs(
        format=f"widthlab {contents}", format_version=FORMAT_VERSION, versions=_versions()
    )
    encoding = {
        name: {"fletcher32": True}
        for name, variable in stamped.variables.items()
        if variable.ndim and variable.size and variable.dtype.kind in "fiub"
    }
    try:
        with atomic(path) as scratch:
            stamped.to_netcdf(scratch, engine="netcdf4", encoding=encoding)
    except RuntimeError as error:  # HDF5 does not pass the cause on
        raise WidthlabError(f"Could not write {path} (is the disk full?): {error}") from error


@contextmanager
def opened(path: Path, contents: str) -> Iterator[xr.Dataset]:
    """Yield a stored file whose variables are read on demand."""
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_timedelta=False) as dataset:
            if dataset.attrs.get("format") != f"widthlab {contents}":
                raise WidthlabError(f"{path} is not a widthlab {contents} file.")
            if dataset.attrs["format_version"] > FORMAT_VERSION:
                raise WidthlabError(f"{path} comes from a newer widthlab: upgrade to read it.")
            yield dataset
    except (OSError, RuntimeError) as error:
        raise WidthlabError(f"{path} is missing or damaged: {error}") from error


def read(path: Path, contents: str) -> xr.Dataset:
    """Load a stored file whole."""
    with opened(path, contents) as dataset:
        return dataset.load()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Store a table, with the format version as its last column."""
    with atomic(path) as scratch:
        table.assign(format_version=FORMAT_VERSION).to_csv(scratch, index=False)


def read_csv(path: Path) -> pd.DataFrame:
    """A stored table. A name stays text, even 2024 or None."""
    names = dict.fromkeys(("problem", "model", "variant", "best", "channel"), str)
    table = pd.read_csv(path, dtype=names, keep_default_na=False, na_values="")
    return table.drop(columns="format_version")


def _versions() -> str:
    packages = (f"{name} {version(name)}" for name in ("torch", "numpy", "scipy"))
    return ", ".join([f"widthlab {__version__}", f"python {platform.python_version()}", *packages])

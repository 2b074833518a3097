"""The cache that all studies share."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

LOCAL = Path(".snakemake", "widthlab")
"""For what belongs to one working folder."""


def cache_folder() -> Path:
    """`$WIDTHLAB_CACHE`, or the user's cache folder; the working folder's, if that is read-only."""
    folder = Path(os.environ.get("WIDTHLAB_CACHE") or platformdirs.user_cache_dir("widthlab"))
    return folder if is_writable(folder) else (LOCAL / "cache").absolute()


def is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)

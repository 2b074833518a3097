"""The cache that all studies share."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`$WIDTHLAB_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("WIDTHLAB_CACHE") or platformdirs.user_cache_dir("widthlab"))

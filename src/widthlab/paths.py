"""Where the workflow's own files are."""

import zlib
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout has them at the top.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent
"""The folder that holds workflow/, config/, envs/ and profiles/."""


def package_alone(below: Path) -> Path:
    """Make a folder from which Python imports this package, but none installed beside it."""
    folder = below.absolute() / f"{zlib.crc32(bytes(_PACKAGE)):08x}"
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "widthlab").symlink_to(_PACKAGE)
    return folder

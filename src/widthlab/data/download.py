"""Fetch a MATLAB file from the first mirror that has it whole, into the shared cache."""

import hashlib
import json
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from filelock import FileLock

from widthlab.cache import cache_folder
from widthlab.errors import WidthlabError

Mirrors = Mapping[str, str | None]
"""Addresses of one file, plain or zipped, each with its SHA-256 if that is known."""
_ATTEMPTS = 3
_TIMEOUT = 30  # seconds of silence from a server
_MAX_UNZIPPED = 16 * 2**30


def cached(mirrors: Mirrors) -> Path | None:
    """The file, if it has been fetched before."""
    return next(_folder(mirrors).glob("*.mat"), None)


def fetch(mirrors: Mirrors, verify: Callable[[Path], None]) -> Path:
    """Return the cached file, downloading it if need be. Only what `verify` accepts is kept."""
    folder = _folder(mirrors)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if file := cached(mirrors):
            return file
        failures, scratch = [], folder / "partial"
        for url, sha256 in mirrors.items():
            try:
                with unzipped(_download(url, sha256, scratch)) as file:
                    verify(file)
                    return Path(shutil.move(file, scratch / "whole")).replace(folder / file.name)
            except (OSError, ValueError) as error:
                failures.append(f"  {url}: {error}")
                print("Failed:", failures[-1].strip())
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    raise WidthlabError("\n".join(["No mirror gave the file:", *failures]))


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """Yield the one .mat file inside a zip archive, or any other file itself."""
    if not zipfile.is_zipfile(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [
                    member
                    for member in archive.infolist()
                    if member.filename.lower().endswith(".mat")
                    and "__MACOSX" not in member.filename
                ]
                if len(members) != 1 or members[0].file_size > _MAX_UNZIPPED:
                    raise WidthlabError(f"{path.name} should hold one .mat file of up to 16 GiB.")
                file = Path(archive.extract(members[0], folder))
        except (zipfile.BadZipFile, zlib.error) as error:
            raise WidthlabError(f"{path.name} is a damaged archive: {error}") from error
        yield file.replace(file.with_suffix(".mat"))


def _folder(mirrors: Mirrors) -> Path:
    key = hashlib.sha256(json.dumps(mirrors, sort_keys=True).encode()).hexdigest()[:16]
    return cache_folder() / "downloads" / key


def _download(url: str, sha256: str | None, folder: Path) -> Path:
    import pooch  # slow to import, and a dry run never downloads

    pooch.get_logger().setLevel("WARNING")
    name = (PurePosixPath(url.partition("?")[0]).stem or "download") + ".mat"
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=_TIMEOUT)
    for attempt in range(1, _ATTEMPTS + 1):
        print(f"Downloading {url} (attempt {attempt} of {_ATTEMPTS})")
        try:
            file = Path(pooch.retrieve(url, sha256, name, folder, downloader=downloader))
            break
        except OSError as error:
            response = getattr(error, "response", None)
            refused = response is not None and response.status_code in (401, 403, 404, 410)
            if refused or attempt == _ATTEMPTS:
                raise
            time.sleep(attempt / 2)
    with file.open("rb") as body:
        if body.read(512).lstrip().startswith(b"<"):
            raise WidthlabError("the server sent an HTML page, not the data")
    return file

"""Fetch a MATLAB file from the first mirror that has it whole, into the shared cache."""

import hashlib
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from filelock import SoftFileLease

from widthlab.cache import cache_folder
from widthlab.errors import WidthlabError

Mirrors = Mapping[str, str | None]
"""Addresses of one file, plain or zipped, each with its SHA-256 if that is known."""
_RETRIES = 2
_TIMEOUT = 30  # seconds of silence from a server
_MAX_UNZIPPED = 16 * 2**30


def cached(mirrors: Mirrors) -> Path | None:
    """The file, if it has been fetched before."""
    return next(_folder(mirrors).glob("*.mat"), None)


def fetch(mirrors: Mirrors, verify: Callable[[Path], None]) -> Path:
    """Return the cached file, downloading it if need be. Only what `verify` accepts is kept."""
    folder = _folder(mirrors)
    folder.mkdir(parents=True, exist_ok=True)
    with SoftFileLease(folder / "lease"):  # a cluster's file system may have no flock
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
    import pooch  # slow to import, and a dry run seldom needs it

    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED:
                    raise WidthlabError(f"{path.name} unpacks to more than 16 GiB.")
            files = map(Path, pooch.Unzip(extract_dir=folder)(str(path), "download", None))
        except (zipfile.BadZipFile, zlib.error) as error:
            raise WidthlabError(f"{path.name} is a damaged archive: {error}") from error
        found = [f for f in files if f.suffix.lower() == ".mat" and "__MACOSX" not in f.parts]
        if len(found) != 1:
            raise WidthlabError(f"{path.name} should hold one .mat file.")
        yield found[0].replace(found[0].with_suffix(".mat"))


def _folder(mirrors: Mirrors) -> Path:
    key = hashlib.sha256(json.dumps(mirrors, sort_keys=True).encode()).hexdigest()[:16]
    return cache_folder() / "downloads" / key


def _download(url: str, sha256: str | None, folder: Path) -> Path:
    import pooch

    name = (PurePosixPath(url.partition("?")[0]).stem or "download") + ".mat"
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=_TIMEOUT)
    source = pooch.Pooch(folder, "", {name: sha256}, {name: url}, retry_if_failed=_RETRIES)
    file = Path(source.fetch(name, downloader=downloader))
    with file.open("rb") as body:
        if body.read(512).lstrip().startswith(b"<"):
            raise WidthlabError("the server sent an HTML page, not the data")
    return file

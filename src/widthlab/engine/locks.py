"""Locks that need no flock, which many cluster file systems lack, and that a killed job frees.

Each is a file that its holder keeps touching. It is free at once where the holder has died on this
machine, and otherwise once it has stood untouched for a lease.
"""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from widthlab.cache import cache_folder
from widthlab.errors import WidthlabError

_LEASE_SECONDS = 60


@contextmanager
def first_free(paths: Sequence[Path]) -> Iterator[int]:
    """Hold the first of these locks that is free, waiting if need be, and yield its place."""
    leases: dict[Path, SoftFileLease] = {}
    waiting = False
    while True:
        for place, path in enumerate(paths):
            if path not in leases:  # one object must watch a lease to see it run out
                leases[path] = _lease(path)
            try:
                held = leases[path].acquire(blocking=False)
            except Timeout:
                continue
            except OSError as error:
                raise WidthlabError(f"Cannot make the lock {path}: {error.strerror}.") from error
            with held:
                yield place
            return
        if not waiting:
            print(f"Waiting for the job that holds {paths[0]}.")
        waiting = True
        time.sleep(0.2)


def is_held(path: Path) -> bool:
    try:
        if time.time() - path.stat().st_mtime > 2 * _LEASE_SECONDS:
            return False
        with _lease(path).acquire(blocking=False):
            return False
    except FileNotFoundError:
        return False
    except (Timeout, PermissionError):
        return True


@contextmanager
def own_gpu(gpus: dict[str, str]) -> Iterator[None]:
    """Show CUDA one free GPU. With none to share, as under SLURM, change nothing.

    `gpus` maps each one's name to its UUID. Two allocations on one node both call theirs 0.
    """
    if not gpus:
        yield
        return
    with first_free([cache_folder() / "locks" / uuid for uuid in gpus.values()]) as place:
        os.environ["CUDA_VISIBLE_DEVICES"] = list(gpus)[place]
        print(f"Using GPU {list(gpus)[place]}.")
        yield


def terminal_row() -> AbstractContextManager[int]:
    """A line for a progress bar that no other job on this machine draws on."""
    folder = cache_folder() / "locks" / socket.gethostname()
    return first_free([folder / f"row{row}" for row in range(1024)])


def _lease(path: Path) -> SoftFileLease:
    return SoftFileLease(path, lease_duration=_LEASE_SECONDS, heartbeat_interval=5)

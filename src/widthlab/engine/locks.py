"""Share a machine's GPUs among jobs, with file locks that a killed job cannot leave behind."""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

from filelock import FileLock, Timeout

from widthlab.cache import cache_folder


@contextmanager
def claim(kind: str, names: Iterable[str]) -> Iterator[str]:
    """Hold the first of `names` that none of this user's jobs holds, waiting for one if need be."""
    folder = cache_folder() / "locks" / socket.gethostname()
    folder.mkdir(parents=True, exist_ok=True)
    names = list(names)
    while True:
        for name in names:
            try:
                held = FileLock(folder / f"{kind}-{quote(name, safe='')}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield name
            return
        time.sleep(0.2)


@contextmanager
def own_card(cards: list[str]) -> Iterator[None]:
    """Show CUDA one free card. With no cards to share, as under SLURM, change nothing."""
    if not cards:
        yield
        return
    with claim("card", cards) as card:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
        print(f"Using card {card}.")
        yield

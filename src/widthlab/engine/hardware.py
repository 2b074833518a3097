"""Which GPUs a study can use, found without the second that importing torch takes."""

import importlib.util
import os
import runpy
import shutil
import subprocess
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class Hardware:
    device: str
    """"cpu" or "cuda"."""
    cards: list[str]
    """The cards that local jobs share. On a cluster the scheduler hands them out."""
    reason: str


def find_hardware(wanted: str, cluster: bool, gpus: int | None) -> Hardware:
    """Settle the config's `device`, given the number in `--resources gpu=N`."""
    if wanted == "cpu":
        return Hardware("cpu", [], "device is cpu")
    if cluster and gpus != 0:
        return Hardware("cuda", [], "jobs go to a cluster")
    cards = visible_cards()
    if gpus == 0:
        obstacle = "--resources gpu=0 allows no GPU"
    elif not cards:
        obstacle = "no GPU is visible"
    elif not torch_has_cuda():
        obstacle = "the installed torch was built without CUDA"
    elif gpus and gpus > len(cards):
        raise WidthlabError(f"--resources gpu={gpus}, but only {len(cards)} can be seen: {cards}.")
    else:
        return Hardware("cuda", cards, f"{len(cards)} GPU{'s' * (len(cards) > 1)} found")
    if wanted == "cuda":
        raise WidthlabError(f"device = 'cuda', but {obstacle}. Allowed here: auto, cpu.")
    return Hardware("cpu", [], obstacle)


def visible_cards() -> list[str]:
    """The entries of CUDA_VISIBLE_DEVICES that name a card, or else every card's number."""
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    numbers = [str(n) for n in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    if given is None:
        return numbers

    def is_card(name: str) -> bool:
        return name in numbers or (name.startswith(("GPU-", "MIG-")) and name in listing)

    # CUDA, too, stops at the first entry that names no card.
    return list(dict.fromkeys(takewhile(is_card, map(str.strip, given.split(",")))))


def torch_has_cuda() -> bool:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return False
    return bool(runpy.run_path(str(Path(spec.origin).with_name("version.py"))).get("cuda"))

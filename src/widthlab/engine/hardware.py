"""Which GPUs a study can use, found without the second that importing torch takes."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from itertools import takewhile

from widthlab.errors import WidthlabError

_LEAST_DRIVER = {12: 525, 13: 580}
"""By CUDA's major version."""
Version = tuple[int, ...]


@dataclass(frozen=True)
class Hardware:
    device: str
    """"cpu" or "cuda"."""
    gpus: dict[str, str]
    """The GPUs that local jobs share, with their UUIDs. On a cluster the scheduler deals them."""
    reason: str
    insists: bool = False
    """Whether runs that are too small to gain from a GPU take one all the same."""

    @property
    def scheduled(self) -> bool:
        """Whether a cluster's scheduler deals the GPUs."""
        return self.device == "cuda" and not self.gpus


def find_hardware(wanted: str, cluster: bool, limit: int | None) -> Hardware:
    """Settle the config's `device`, given the number in `--resources gpu=N`."""
    if wanted == "cpu":
        return Hardware("cpu", {}, "device is cpu")
    if cluster and limit != 0:
        return Hardware("cuda", {}, "jobs go to a cluster", wanted == "cuda")
    gpus = visible_gpus()
    if limit == 0:
        obstacle = "--resources gpu=0 allows no GPU"
    elif not gpus:
        obstacle = "no GPU is visible"
    elif not (cuda := torch_cuda()):
        obstacle = "the installed torch was built without CUDA"
    elif obstacle := _mismatch(cuda, gpus):
        if limit:  # whoever asks for a GPU that is there must not wait for a CPU unawares
            raise WidthlabError(f"--resources gpu={limit}, but {obstacle}.")
    elif limit and limit > len(gpus):
        raise WidthlabError(f"--resources gpu={limit}, but only {len(gpus)} can be seen.")
    else:
        return Hardware(
            "cuda", gpus, f"{len(gpus)} GPU{'s' * (len(gpus) > 1)} found", wanted == "cuda"
        )
    if wanted == "cuda":
        raise WidthlabError(f"device = 'cuda', but {obstacle}. Allowed here: auto, cpu.")
    return Hardware("cpu", {}, obstacle)


def visible_gpus() -> dict[str, str]:
    """The UUID of each entry of CUDA_VISIBLE_DEVICES that names a GPU, or else of every GPU."""
    listing = _nvidia_smi("-L")
    numbered = dict(re.findall(r"^GPU (\d+):.*UUID: ([\w-]+)", listing, re.MULTILINE))
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    if given is None:
        return numbered
    uuids = re.findall(r"UUID: ([\w-]+)", listing)

    def uuid(name: str) -> str:
        return numbered.get(name) or next((u for u in uuids if name and u.startswith(name)), "")

    # CUDA, too, stops at the first entry that names no GPU.
    return {name: uuid(name) for name in takewhile(uuid, map(str.strip, given.split(",")))}


def torch_cuda() -> Version:
    """The CUDA version that torch was built for; empty if none."""
    build = metadata.version("torch").partition("+")[2]
    needs = " ".join(metadata.requires("torch") or [])
    found = re.match(r"cu(\d+)(\d)$", build) or re.search(
        r"(?:cuda-toolkit|nvidia-cuda-runtime)[^=;]*==(\d+)\.(\d+)", needs
    )
    if found or build == "cpu":
        return tuple(map(int, found.groups())) if found else ()
    # conda's builds do not say, so torch is asked.
    asked = [sys.executable, "-c", "import torch; print(torch.version.cuda)"]
    return _numbers(subprocess.run(asked, capture_output=True, text=True).stdout)


def _mismatch(cuda: Version, gpus: dict[str, str]) -> str:
    """Why this torch cannot run on these GPUs, and which one can; empty if it can."""
    table = _nvidia_smi("--query-gpu=uuid,driver_version,compute_cap", "--format=csv,noheader")
    for uuid, driver, capability in re.findall(r"^(\S+), (\d+)\S*, (\d+\.\d+)$", table, re.M):
        if uuid in gpus.values() and not _runs(cuda, int(driver), _numbers(capability)):
            builds = ((13, 0), (12, 6), (12, 8))
            fitting = [b for b in builds if _runs(b, int(driver), _numbers(capability))]
            remedy = "update the driver, or set device: cpu"
            for major, minor in fitting[:1]:
                remedy = (
                    f"install its cu{major}{minor} build, with pip install --force-reinstall torch "
                    f"--index-url https://download.pytorch.org/whl/cu{major}{minor}"
                )
            return (
                f"the installed torch, built for CUDA {cuda[0]}.{cuda[1]}, cannot run on a GPU of "
                f"compute capability {capability} with driver {driver}: {remedy}"
            )
    return ""


def _runs(cuda: Version, driver: int, capability: Version) -> bool:
    """torch's builds from CUDA 12.8 on add Blackwell, and leave out all before Turing."""
    built_for = capability >= (7, 5) if cuda >= (12, 8) else (5, 0) <= capability < (10, 0)
    return built_for and driver >= _LEAST_DRIVER.get(cuda[0], 0)


def _nvidia_smi(*options: str) -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    return subprocess.run(["nvidia-smi", *options], capture_output=True, text=True).stdout


def _numbers(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))

"""A run's whole state as a side file, from which it goes on bit for bit."""

import glob
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from widthlab import store
from widthlab.errors import WidthlabError
from widthlab.models.weights import model_tensors, restore_tensors, stored_tensors
from widthlab.training.progress import announce
from widthlab.training.trainer import Trainer


@dataclass
class History:
    """What a run has done so far."""

    step: int = 0
    seconds: float = 0.0
    losses: dict[int, float] = field(default_factory=dict)
    curvature: dict[int, list[float]] = field(default_factory=dict)


def save(path: Path, trainer: Trainer, history: History, data_digest: str) -> None:
    dataset = xr.Dataset(
        stored_tensors(_state(trainer))
        | {
            "loss": ("step", np.array(list(history.losses.values()), float)),
            "curvature": ("curvature_value", np.ravel(list(history.curvature.values()))),
        },
        coords={"step": list(history.losses), "curvature_step": list(history.curvature)},
        attrs={"steps_done": history.step, "seconds": history.seconds, "data_digest": data_digest},
    )
    store.write(dataset, path, "checkpoint")


def resume(path: Path, trainer: Trainer, data_digest: str) -> History:
    """Load the furthest checkpoint of this run, or of one that differs from it in `steps` alone."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        scratch.unlink()  # left by a job that was killed while it wrote
    best, reached = None, 0
    for file in sorted(path.parent.glob(re.sub(r"-steps\d+-", "-steps*-", glob.escape(path.name)))):
        try:
            with store.opened(file, "checkpoint") as stored:
                if stored.attrs["data_digest"] != data_digest:
                    announce(f"Not using the checkpoint {file}: it was trained on other data.")
                elif reached < stored.attrs["steps_done"] <= trainer.run.training.steps:
                    best, reached = stored.load(), int(stored.attrs["steps_done"])
        except WidthlabError as error:
            announce(f"Not using a checkpoint: {error}")
    if best is None:
        return History()

    state = _state(trainer)
    restore_tensors(state, best)
    torch.set_rng_state(state["random.cpu"])
    if "random.cuda" in state:
        torch.cuda.set_rng_state(state["random.cuda"])
    print(f"Resuming at step {reached}.")
    measured = best.curvature_step.values.tolist()
    curvature = best.curvature.values.reshape(len(measured), -1).tolist() if measured else []
    return History(
        reached,
        float(best.attrs["seconds"]),
        dict(zip(best.step.values.tolist(), best.loss.values.tolist(), strict=True)),
        dict(zip(measured, curvature, strict=True)),
    )


def _state(trainer: Trainer) -> dict[str, torch.Tensor]:
    state = model_tensors(trainer.model)
    state |= {f"optimiser.{name}": tensor for name, tensor in trainer.optimiser.state.items()}
    state["random.cpu"] = torch.get_rng_state()  # a user's model may draw, as dropout does
    if trainer.device.type == "cuda":
        state["random.cuda"] = torch.cuda.get_rng_state()
    return state

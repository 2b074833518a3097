"""A run's whole state as a side file, from which it goes on bit for bit."""

import glob
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from widthlab import store
from widthlab.errors import WidthlabError
from widthlab.models.weights import model_tensors, restore_tensors, stored_tensors
from widthlab.training import device as devices
from widthlab.training.precision import Stretch
from widthlab.training.progress import announce
from widthlab.training.trainer import Trainer


@dataclass
class History:
    """What a run has done so far."""

    step: int = 0
    seconds: float = 0.0
    losses: dict[int, float] = field(default_factory=dict)
    curvature: dict[int, list[float]] = field(default_factory=dict)
    devices: list[str] = field(default_factory=list)


def is_logged(step: int, log_every: int, steps: int) -> bool:
    """The last step is, so that the tail of any run has a loss."""
    return step in (1, steps) or step % log_every == 0


def save(path: Path, trainer: Trainer, history: History, data_digest: str) -> None:
    dataset = xr.Dataset(
        stored_tensors(_state(trainer))
        | {
            "loss": ("step", np.array(list(history.losses.values()), float)),
            "curvature": ("curvature_value", np.ravel(list(history.curvature.values()))),
        },
        coords={"step": list(history.losses), "curvature_step": list(history.curvature)},
        attrs={"steps_done": history.step, "seconds": history.seconds, "data_digest": data_digest}
        | {"devices": json.dumps(history.devices), "stretches": json.dumps(trainer.stretches)},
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
    here, settings = devices.name(trainer.device), trainer.run.training
    if best is None:
        return History(devices=[here])

    state = _state(trainer)
    if "random.cuda" not in best:  # it was saved on a CPU
        state.pop("random.cuda", None)
    restore_tensors(state, best)
    torch.set_rng_state(state["random.cpu"])
    if "random.cuda" in state:
        torch.cuda.set_rng_state(state["random.cuda"])
    stretches = [Stretch(*stretch) for stretch in json.loads(best.attrs["stretches"])]
    trainer.follow([stretch for stretch in stretches if stretch.step < reached])
    print(f"Resuming at step {reached}.")
    measured = best.curvature_step.values.tolist()
    curvature = best.curvature.values.reshape(len(measured), -1).tolist() if measured else []
    losses = zip(best.step.values.tolist(), best.loss.values.tolist(), strict=True)
    return History(
        reached,
        float(best.attrs["seconds"]),
        {
            step: loss
            for step, loss in losses
            if is_logged(step, settings.log_every, settings.steps)
        },
        dict(zip(measured, curvature, strict=True)),
        list(
            dict.fromkeys(json.loads(best.attrs["devices"]) + [here] * (reached < settings.steps))
        ),
    )


def _state(trainer: Trainer) -> dict[str, torch.Tensor]:
    state = model_tensors(trainer.network)
    state |= {f"optimiser.{name}": tensor for name, tensor in trainer.optimiser.state.items()}
    state["random.cpu"] = torch.get_rng_state()  # a user's model may draw, as dropout does
    if trainer.device.type == "cuda":
        state["random.cuda"] = torch.cuda.get_rng_state()
    return state

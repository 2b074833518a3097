"""One training run, from its last checkpoint to its result."""

import math
import pkgutil
import time
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from widthlab import store
from widthlab.training import PROBE, checkpoint
from widthlab.training import device as devices
from widthlab.training.checkpoint import History
from widthlab.training.progress import Progress, sole_worker
from widthlab.training.record import loss_unit, record
from widthlab.training.settings import Run
from widthlab.training.trainer import Trainer

CHECKPOINT_SECONDS = 45


def train(
    run: Run, data: Path, checkpoint_file: str, device: str, gpus: dict[str, str]
) -> xr.Dataset:
    """Train to `steps` or to the first loss that is not finite."""
    path = Path(checkpoint_file)
    with sole_worker(run, path, gpus) as progress:
        dataset = store.read(data, "data")
        trainer = Trainer(run, dataset, devices.prepare(device, run.training.threads))
        attrs = dataset.attrs
        del dataset
        history = checkpoint.resume(path, trainer, attrs["digest"])
        print(f"Training {run.label} on {devices.name(trainer.device)}.")
        _advance(
            trainer,
            history,
            progress,
            lambda: checkpoint.save(path, trainer, history, attrs["digest"]),
        )
        return record(trainer, history, attrs)


def _advance(
    trainer: Trainer, history: History, progress: Progress, save: Callable[[], None]
) -> None:
    settings, steps = trainer.run.training, trainer.steps(history.step)
    unit = loss_unit(trainer) if settings.loss == "mse" else 1
    loss = next(reversed(history.losses.values()), 0.0)
    saved_at = time.monotonic()
    while math.isfinite(loss):
        if history.step in settings.curvature_steps and history.step not in history.curvature:
            history.curvature[history.step] = pkgutil.resolve_name(PROBE)(trainer)
        if history.step == settings.steps:
            break
        if progress.stop_requested:
            save()
            progress.pause(history.step, loss)
        began = time.monotonic()
        batch_loss = next(steps)
        history.step += 1
        if checkpoint.is_logged(history.step, settings.log_every, settings.steps):
            history.losses[history.step] = loss = unit * float(batch_loss)
        history.seconds += (now := time.monotonic()) - began
        progress.show(history.step, loss)
        if now - saved_at > CHECKPOINT_SECONDS:
            save()
            saved_at = now
    save()

"""One training run, from its last checkpoint to its result."""

import math
import pkgutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr
from filelock import FileLock

from widthlab import store
from widthlab.config.run import Run
from widthlab.engine.locks import own_card
from widthlab.errors import WidthlabError
from widthlab.training import PROBE, checkpoint
from widthlab.training import device as devices
from widthlab.training.checkpoint import History
from widthlab.training.progress import progress
from widthlab.training.record import record
from widthlab.training.trainer import Trainer

CHECKPOINT_SECONDS = 45


def train(run: Run, data: Path, checkpoint_file: str, device: str, cards: list[str]) -> xr.Dataset:
    """Train to `steps` or to the first loss that is not finite."""
    path = Path(checkpoint_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A job that outlived a killed Snakemake may still be at work: wait for it, then use its result.
    with FileLock(path.with_suffix(".lock")), own_card(cards):
        dataset = store.read(data, "data")
        trainer = Trainer(run, dataset, devices.prepare(device, run.training.threads))
        attrs = dataset.attrs
        del dataset
        print(f"Training {run.label} on {devices.name(trainer.device)}.")
        history = checkpoint.resume(path, trainer, attrs["digest"])
        _advance(trainer, history, lambda: checkpoint.save(path, trainer, history, attrs["digest"]))
        return record(trainer, history, attrs)


def _advance(trainer: Trainer, history: History, save: Callable[[], None]) -> None:
    settings = trainer.run.training
    steps = trainer.steps(history.step)
    loss = next(reversed(history.losses.values()), 0.0)
    saved_at = time.monotonic()
    with (
        _stop_requests() as stop,
        progress(trainer.run.label, history.step, settings.steps) as show,
    ):
        while math.isfinite(loss):
            if history.step in settings.curvature_steps and history.step not in history.curvature:
                history.curvature[history.step] = pkgutil.resolve_name(PROBE)(trainer)
            if history.step == settings.steps or stop:
                break
            began = time.monotonic()
            logged = next(steps)
            history.step += 1
            if logged is not None:
                history.losses[history.step] = loss = float(logged)
            history.seconds += (now := time.monotonic()) - began
            show(history.step, loss)
            if now - saved_at > CHECKPOINT_SECONDS:
                save()
                saved_at = now
        save()
    if stop:
        raise WidthlabError(
            f"{trainer.run.label} stopped at step {history.step}; the same command resumes it."
        )


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect signals instead of dying of them, so that a run stops between two steps."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

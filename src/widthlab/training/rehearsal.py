"""Try a run on made-up data of its shapes: does it work, and what does it cost?"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import psutil
import torch
import xarray as xr

from widthlab.config.run import Run
from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.training import device as devices
from widthlab.training.trainer import Trainer

_MOST_VALUES = 2**26
_FNO_VALUES = 2**22  # per field of the batch that stands in for an FNO's on the CPU
_SECONDS = 0.1
_IDLE_BYTES = psutil.Process().memory_info().rss


@dataclass(frozen=True)
class Cost:
    step_seconds: float
    memory: float
    disk: float


def try_out(run: Run, sizes: Sizes) -> None:
    """Take one small step with a user's model, so that its faults show before any job starts."""
    few = run.model_copy(update={"training": run.training.model_copy(update={"points": "all"})})
    try:
        Trainer(few, _random_data(sizes, 2), torch.device("cpu")).update(slice(0, 2), False)
    except WidthlabError:
        raise
    except Exception as error:
        raise WidthlabError(f"{run.factory} failed at width {run.width}: {error!r}") from error


def rehearse(run: Run, sizes: Sizes, wanted: str) -> Cost:
    device = devices.prepare(wanted, run.training.threads)
    batch = rows = int(run.training.batch_size)
    samples = min(sizes.samples, max(_MOST_VALUES // (sizes.points * sizes.output_channels), 2))
    if run.model == "fno" and device.type == "cpu":
        samples = rows = min(batch, max(_FNO_VALUES // (run.width * prod(sizes.output_grid)), 32))
    changes = {"batch_size": rows} | ({"points": sizes.points} if sizes.scattered else {})
    stand_in = run.model_copy(update={"training": run.training.model_copy(update=changes)})
    trainer = Trainer(stand_in, _random_data(sizes, samples), device)

    steps = trainer.steps()
    step = _seconds(lambda: next(steps), device)
    update = min(step, _seconds(trainer.optimiser.update, device))
    weights = 4 * trainer.optimiser.parameter_count
    copies = 3 if trainer.optimiser.state else 1  # in a checkpoint
    points = None if trainer.data.points is None else trainer.data.points.shape[1]
    row_bytes = 2**40 / trainer.model.rows_at_once(points, 2**40, on_cpu=False)
    return Cost(
        step_seconds=update + (step - update) * batch / trainer.batch_size,
        memory=_IDLE_BYTES
        + 7 * sizes.values
        + (copies + 2) * weights
        + trainer.micro_batch * row_bytes,
        disk=(copies + 1) * weights + 40 * sizes.points + 2e5,
    )


def _seconds(action: Callable[[], object], device: torch.device) -> float:
    action()
    began, count = time.perf_counter(), 0
    while not count or time.perf_counter() - began < _SECONDS:
        action()
        count += 1
        if device.type == "cuda":
            torch.cuda.synchronize()
    return (time.perf_counter() - began) / count


def _random_data(sizes: Sizes, samples: int) -> xr.Dataset:
    inputs = dict(zip("xy", sizes.input_grid, strict=False))
    outputs = {"t": sizes.times} if sizes.times else {}
    outputs |= dict(zip(("x_out", "y_out"), sizes.output_grid, strict=False))
    rng = np.random.default_rng(0)

    def functions(grid: dict[str, int], channel: str, channels: int) -> xr.Variable:
        shape = {"sample": samples} | grid | {channel: channels}
        return xr.Variable(list(shape), rng.random(list(shape.values()), np.float32))

    training = "sample", np.zeros(samples, bool)
    return xr.Dataset(
        {
            "u": functions(inputs, "input_channel", sizes.input_channels),
            "s": functions(outputs, "output_channel", sizes.output_channels),
            "is_test": training,
            "is_validation": training,
        },
        coords={dim: np.linspace(0, 1, size) for dim, size in (inputs | outputs).items()},
    )

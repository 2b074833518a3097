"""Take dry steps on made-up data of a run's shapes: does it work, and what does it cost?"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import psutil
import torch
import xarray as xr

from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.training import device as devices
from widthlab.training.settings import Run
from widthlab.training.trainer import Trainer

_MOST_VALUES = 2**26
_MOST_PASSES = 2  # of a large batch's micro-batches, so many are timed
_SECONDS = 0.1
_IDLE_BYTES = psutil.Process().memory_info().rss


@dataclass(frozen=True)
class Cost:
    step_seconds: float
    memory: float
    disk: float


def try_out(run: Run, sizes: Sizes) -> None:
    """Take one small step with a user's model, so that its faults show before any job starts."""
    try:
        Trainer(run, _random_data(sizes, 2), torch.device("cpu")).update(slice(0, 2))
    except WidthlabError:
        raise
    except Exception as error:
        code = run.settings.user_code
        raise WidthlabError(f"{code} failed at width {run.width}: {error!r}") from error


def cost(run: Run, sizes: Sizes, wanted: str) -> Cost:
    device = devices.prepare(wanted, run.training.threads)
    samples = min(sizes.samples, max(_MOST_VALUES // (sizes.points * sizes.output_channels), 2))
    trainer = Trainer(run, _random_data(sizes, samples), device)
    trainer.batch_size = min(trainer.batch_size, _MOST_PASSES * trainer.micro_batch)
    steps, optimiser = trainer.steps(), trainer.optimiser
    step = _seconds(lambda: next(steps), device)
    update = min(step, _seconds(optimiser.step, device))
    weights = sum(weight.nbytes for weight in optimiser.weights)
    saved = weights + sum(tensor.nbytes for tensor in optimiser.state.values())
    activations = trainer.micro_batch * trainer.network.bytes_per_row(trainer.points)
    return Cost(
        step_seconds=update + (step - update) * int(run.training.batch_size) / trainer.batch_size,
        memory=_IDLE_BYTES + 7 * sizes.values + saved + 2 * weights + activations,
        disk=saved + weights + 40 * sizes.points + 2e5,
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
    inputs = dict(zip("xyz", sizes.input_grid, strict=False))
    outputs = {"t": sizes.times} if sizes.times else {}
    names = ["point"] if sizes.scattered else ["x_out", "y_out", "z_out"]
    outputs |= dict(zip(names, sizes.output_grid, strict=False))
    rng = np.random.default_rng(0)

    def random(dims: dict[str, int], count: int = samples) -> xr.Variable:
        values = rng.random([count, *dims.values()], np.float32)
        return xr.Variable(["sample", *dims], values.repeat(samples // count, axis=0))

    dataset = xr.Dataset(
        {
            "u": random(inputs | {"input_channel": sizes.input_channels}),
            "s": random(outputs | {"output_channel": sizes.output_channels}),
            **dict.fromkeys(("is_test", "is_validation"), ("sample", np.zeros(samples, bool))),
        },
        coords={dim: np.linspace(0, 1, size) for dim, size in (inputs | outputs).items()},
    )
    if sizes.scattered:
        dims = outputs | {"axis": sizes.coordinates}
        dataset["location"] = random(dims, 1 if sizes.shared else samples)
    return dataset

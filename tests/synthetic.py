"""Small data sets of every layout, and trainers on them."""

import numpy as np
import torch
import xarray as xr

from widthlab.data.problem import with_splits
from widthlab.models import model_class
from widthlab.training.settings import Run, Training
from widthlab.training.trainer import Trainer


def noise(grid=(12,), input_grid=None, times=0, channels=(1, 1), gaps=0.0, samples=7):
    """Random values: enough to compare two ways of computing the same thing."""
    rng = np.random.default_rng(0)
    inner = dict(zip("xyz", input_grid or grid, strict=False))
    names = ("x_out", "y_out", "z_out") if input_grid else "xyz"
    outer = ({"t": times} if times else {}) | dict(zip(names, grid, strict=False))
    coords = {dim: np.linspace(1, 3, size) for dim, size in (inner | outer).items()}

    def functions(dims, channel, count):
        dims = {"sample": samples + 4} | dims | ({channel: count} if count > 1 else {})
        return xr.Variable(list(dims), rng.standard_normal(list(dims.values())))

    u = functions(inner, "input_channel", channels[0])
    s = functions(outer, "output_channel", channels[1])
    s.values[rng.random(s.shape) < gaps] = np.nan
    attrs = {"source": "noise", "digest": "0", "kind": "Noise", "checks": "[]"}
    return with_splits(xr.Dataset({"u": u, "s": s}, coords, attrs), (samples, 2, 2))


def scattered(channels=1):
    """Five locations in the plane for each function, but four for the first."""
    dataset = noise((5,), (6,), channels=(1, channels)).rename(x_out="point").drop_vars("point")
    location = np.random.default_rng(1).integers(0, 4, (dataset.sizes["sample"], 5, 2)) / 3
    location[0, -1] = dataset.s.values[0, -1] = np.nan
    return dataset.assign(location=(("sample", "point", "axis"), location))


def run(model="don", width=5, seed=0, **keys):
    """Keys of other models are left out."""
    training = Training(**{key: keys[key] for key in keys if key in Training.model_fields})
    own = {key: keys[key] for key in keys if key in model_class(model).model_fields}
    return Run(
        model=model, problem="p", width=width, seed=seed, training=training, architecture=own
    )


def trainer(dataset, *arguments, device="cpu", **keys):
    return Trainer(run(*arguments, **keys), dataset, torch.device(device))


def losses(trainer, count, **options):
    steps = trainer.steps(**options)
    return [float(next(steps)) for _ in range(count)]


def shake(trainer, size=0.02):
    """Leave no weight at zero, where it would hide an error."""
    generator = torch.Generator().manual_seed(0)
    for weight in trainer.optimiser.weights:
        weight += size * torch.randn(weight.shape, generator=generator).to(weight)
    return trainer


def flat(trainer):
    return torch.cat([weight.flatten() for weight in trainer.optimiser.weights])

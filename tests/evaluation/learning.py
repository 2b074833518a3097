"""Short real trainings, from a data set to a loaded operator."""

import numpy as np
import synthetic

import widthlab
from widthlab import store
from widthlab.training.loop import train

KEYS = {
    "steps": 300,
    "batch_size": 32,
    "learning_rate": 0.02,
    "schedule": "cosine",
    "normalise": True,
    "parametrisation": "mup",
    "activation": "gelu",
    "frequencies": 8,
    "modes": 8,
    "padding": 0.125,
}


def learnt(folder, dataset, model="fno", width=8, **keys):
    data, file, checkpoint = (folder / f"{name}.nc" for name in ("data", "run", "checkpoint"))
    store.write(dataset.assign_attrs(digest="0"), data, "data")
    run = synthetic.run(model, width, **KEYS | keys)
    store.write(train(run, data, str(checkpoint), "cpu", {}), file, "run")
    checkpoint.unlink()
    return widthlab.load(file, keys.get("factory"))


def error(prediction, truth):
    """The mean relative error over the observed values."""
    misfit, size = (
        np.nansum(np.abs(v).reshape(len(v), -1) ** 2, 1) for v in (prediction - truth, truth)
    )
    return np.sqrt(misfit / size).mean()

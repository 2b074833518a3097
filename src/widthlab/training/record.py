"""A finished run as a data set: loss history, weights, scaling and provenance."""

import math
from typing import Any

import numpy as np
import xarray as xr

from widthlab.models.weights import model_tensors, stored_tensors
from widthlab.training import CURVATURE
from widthlab.training import device as devices
from widthlab.training.checkpoint import History
from widthlab.training.trainer import Trainer


def record(trainer: Trainer, history: History, data_attrs: dict[str, Any]) -> xr.Dataset:
    run = trainer.run
    finite = all(map(math.isfinite, history.losses.values()))
    dataset = xr.Dataset(
        stored_tensors(model_tensors(trainer.model)),
        coords={"step": list(history.losses)},
        attrs={
            **run.model_dump(include={"model", "problem", "width", "seed"}),
            "run": run.model_dump_json(),
            "domain": trainer.domain.to_json(),
            "parameters": trainer.optimiser.parameter_count,
            "steps": history.step,
            "train_loss": trainer.training_loss() if finite else math.nan,
            "seconds": history.seconds,
            "device": devices.name(trainer.device),
            "precision": "tf32" if trainer.tf32 else "fp32",
            "batch_size": trainer.batch_size,
            "micro_batch_size": trainer.micro_batch,
            "data_source": data_attrs["source"],
            "data_digest": data_attrs["digest"],
            **trainer.model.notes(),
        },
    )
    dataset["loss"] = "step", list(history.losses.values())
    for side, scaling in zip(("input", "output"), trainer.scalings, strict=True):
        dataset[f"{side}_mean"] = f"{side}_channel", scaling.mean
        dataset[f"{side}_spread"] = f"{side}_channel", scaling.spread
    if history.curvature:
        dataset.coords["curvature_step"] = list(history.curvature)
        columns = np.transpose(list(history.curvature.values()))
        note = {"note": "a practical run, outside the assumptions of the paper's theorems"}
        for name, values in zip(CURVATURE, columns, strict=True):
            dataset[name] = "curvature_step", values, note
    return dataset

"""A finished run as a data set: loss history, weights, scaling and provenance."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr

from widthlab.models.weights import model_tensors, stored_tensors
from widthlab.training import CURVATURE
from widthlab.training.checkpoint import History
from widthlab.training.precision import described
from widthlab.training.trainer import Trainer

_EXAMPLES = 16  # training inputs, by which a loaded operator judges another grid


def loss_unit(trainer: Trainer) -> float:
    """What turns a squared error into the data's units. Several channels have none in common."""
    std = trainer.scalings[1].std
    return float(std[0]) ** 2 if len(std) == 1 else 1.0


def record(trainer: Trainer, history: History, data_attrs: dict[str, Any]) -> xr.Dataset:
    run, unit = trainer.run, loss_unit(trainer)
    finite = all(map(math.isfinite, history.losses.values()))
    dataset = xr.Dataset(
        stored_tensors(model_tensors(trainer.network)),
        coords={"step": list(history.losses)},
        attrs={
            **run.model_dump(include={"model", "problem", "width", "seed"}),
            "architecture": json.dumps(run.settings.model_dump()),
            "training": json.dumps(run.acting),
            "domain": trainer.domain.to_json(),
            "parameters": sum(weight.numel() for weight in trainer.optimiser.weights),
            "steps": history.step,
            "train_loss": unit * trainer.mean_squared_error() if finite else math.nan,
            "mean_predictor_loss": unit * trainer.source.mean_predictor_loss,
            "seconds": history.seconds,
            "device": ", then ".join(history.devices),
            **described(trainer.stretches),
            "batch_size": trainer.batch_size,
            "micro_batch_size": trainer.micro_batch,
            "data_source": data_attrs["source"],
            "data_digest": data_attrs["digest"],
            **{name: data_attrs[name] for name in data_attrs.keys() & {"stored_layouts"}},
            **trainer.network.notes(),
        },
    )
    dataset["loss"] = "step", list(history.losses.values())
    for side, scaling in zip(("input", "output"), trainer.scalings, strict=True):
        dataset[f"{side}_mean"] = f"{side}_channel", scaling.mean
        dataset[f"{side}_std"] = f"{side}_channel", scaling.std
    examples = trainer.scalings[0].undo(trainer.source.inputs[:_EXAMPLES].cpu().numpy())
    dataset["example_inputs"] = ["example", "input_channel", *"xyz"][: examples.ndim], examples
    if history.curvature:
        dataset.coords["curvature_step"] = list(history.curvature)
        columns = np.transpose(list(history.curvature.values()))
        note = {"note": "a practical run, outside the assumptions of the paper's theorems"}
        for name, values in zip(CURVATURE, columns, strict=True):
            dataset[name] = "curvature_step", values, note
    return dataset

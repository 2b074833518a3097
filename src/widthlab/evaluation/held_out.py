"""Evaluate one model's runs on one problem, on its training, validation and test functions."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from widthlab import store
from widthlab.data.functions import Functions
from widthlab.data.layout import channel_names
from widthlab.errors import WidthlabError
from widthlab.evaluation.errors import ERRORS, Errors, Outputs, Predictor, Truth, mean_of
from widthlab.evaluation.status import outcome

EXAMPLES = ["shown", "typical", "worst"]
_FACTS = [
    "model",
    "problem",
    "width",
    "seed",
    "parameters",
    "steps",
    "train_loss",
    "seconds",
    "device",
    "precision",
    "versions",
    "training",
]


def evaluate(data: Path, runs: list[Path], kept: str, version: str) -> xr.Dataset:
    """One row per run. Each is also kept in the folder `kept`, so no run is evaluated twice."""
    dataset = store.read(data, "data")
    truth = Truth(dataset)
    rows = []
    for run in runs:
        file, row = Path(kept, run.name), None
        with store.opened(run, "run") as stored:
            if stored.attrs["data_digest"] != dataset.attrs["digest"]:
                raise WidthlabError(f"{run} was trained on other data than {data}: delete it.")
            # No two trainings take the same time, so this tells a rerun from the first.
            key = f"{version} {stored.attrs['seconds']!r}"
            with suppress(WidthlabError):
                row = store.read(file, "evaluation")
            if row is None or row.attrs["key"] != key:
                print("Evaluating", run)
                row = _evaluate(stored.load(), truth).assign_attrs(key=key)
                store.write(row, file, "evaluation")
        rows.append(row.assign(file="/".join(run.parts[-4:])))
    table = xr.concat(rows, "run", data_vars="all", join="outer", combine_attrs="drop")
    return table.assign_attrs(dataset.attrs)


def _evaluate(stored: xr.Dataset, truth: Truth) -> xr.Dataset:
    from widthlab.evaluation.trained import TrainedNetwork  # rows that were kept need no torch

    operator = TrainedNetwork(stored)

    def predict(functions: Functions) -> Outputs:
        return operator.predict(functions.inputs, functions.domain, functions.points)

    errors = {part: truth.errors(predict, part) for part in truth.parts}
    row = stored[["loss", *(name for name in stored if stored[name].dims == ("curvature_step",))]]
    row = row.drop_attrs(deep=False).assign({name: stored.attrs[name] for name in _FACTS})
    row = row.assign(outcome(stored) | {"train_rel_l2": errors["training"].overall()["rel_l2"]})
    for part in ("validation", "test"):
        row = row.assign(errors[part].overall(f"{part}_"))
    test = errors["test"]
    for name in ERRORS:
        row[name] = ("channel", "time"), getattr(test, name)
        row[f"channel_{name}"] = "channel", getattr(test.whole(), name)[:, 0]
    row["function_scaled_rmse"] = ("test_function", "channel"), test.by_function()
    row.coords["channel"] = channel_names(truth.parts["test"].s)
    return row.assign(_examples(predict, truth, test))


def _examples(predict: Predictor, truth: Truth, test: Errors) -> xr.Dataset:
    """The first test function, whatever its error; then those of median and largest error."""
    by_channel = test.by_function()
    errors = mean_of(by_channel.T, np.isfinite(by_channel.T))
    ranked = np.argsort(errors)[: max(1, np.isfinite(errors).sum())]
    chosen = [0, ranked[len(ranked) // 2], ranked[-1]]
    examples = truth.parts["test"].isel(sample=chosen)
    prediction = np.moveaxis(predict(Functions.of(examples, truth.domain)), 1, -1)
    examples["prediction"] = examples.s.copy(data=prediction.reshape(examples.s.shape))
    examples["example_scaled_rmse"] = ("sample", "channel"), by_channel[chosen]
    examples = examples.drop_vars(["is_test", "is_validation", "sample"], errors="ignore")
    return examples.rename_dims(sample="example").assign_coords(example=EXAMPLES)

"""Evaluate the runs of one model on one problem, on functions that they never saw."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from widthlab import store
from widthlab.data.domain import Domain
from widthlab.data.functions import Functions
from widthlab.data.layout import split
from widthlab.errors import WidthlabError
from widthlab.evaluation.errors import mean_error, relative_errors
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
    with store.opened(data, "data") as dataset:
        held_out = {name: split(dataset, name).load() for name in ("validation", "test")}
        domain = Domain.of(dataset)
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
                row = _evaluate(stored.load(), held_out, domain).assign_attrs(key=key)
                store.write(row, file, "evaluation")
        rows.append(row.assign(file="/".join(run.parts[-4:])))
    table = xr.concat(rows, "run", data_vars="all", join="outer", combine_attrs="drop")
    return table.assign_attrs(dataset.attrs)


def _evaluate(stored: xr.Dataset, held_out: dict[str, xr.Dataset], domain: Domain) -> xr.Dataset:
    from widthlab.evaluation.trained import TrainedOperator  # rows that were kept need no torch

    operator = TrainedOperator(stored)
    row = stored[["loss", *(name for name in stored if stored[name].dims == ("curvature_step",))]]
    row = row.drop_attrs(deep=False).assign({name: stored.attrs[name] for name in _FACTS})
    for name, dataset in held_out.items():
        functions = Functions.of(dataset, domain)
        prediction = functions.outputs
        if len(prediction):
            prediction = operator.predict(functions.inputs, functions.domain, functions.points)
        row[f"{name}_rel_l2"] = mean_error(prediction, functions.outputs)

    errors = relative_errors(prediction, functions.outputs)
    row = row.assign(outcome(stored))
    chosen = _examples(errors)
    examples = held_out["test"].isel(sample=chosen).drop_vars(["is_test", "is_validation"])
    examples["prediction"] = examples.s.copy(
        data=np.moveaxis(prediction[chosen], 1, -1).reshape(examples.s.shape)
    )
    examples["example_rel_l2"] = "sample", errors[chosen]
    examples = examples.drop_vars("sample", errors="ignore").rename_dims(sample="example")
    row["test_errors"] = "test_function", errors
    return row.assign(examples.assign_coords(example=EXAMPLES))


def _examples(errors: Float[np.ndarray, " function"]) -> Int[np.ndarray, "3"]:
    """The first function, which its seed alone chose; then those of median and largest error."""
    ranked = np.argsort(errors)[: max(1, np.isfinite(errors).sum())]
    return np.array([0, ranked[len(ranked) // 2], ranked[-1]])

"""One job of the theory study: a network measured at its start and along gradient descent."""

from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path

import pandas as pd
import xarray as xr

from widthlab import store
from widthlab.studies.theory.measurement.convexity import Point, convexity
from widthlab.studies.theory.measurement.descent import SafeguardedDescent, checked_step
from widthlab.studies.theory.measurement.networks import TheoryNetwork, build
from widthlab.studies.theory.measurement.record import Record
from widthlab.studies.theory.measurement.samples import encode
from widthlab.studies.theory.measurement.weights import (
    assumptions,
    far_hessian,
    matrices,
    neighbourhood,
)
from widthlab.studies.theory.settings import Descent, TheoryJob


def measure(job: TheoryJob, data: Sequence[Path]) -> xr.Dataset:
    """One row for each problem, step, quantity and layer. `data` has a file per problem."""
    rows = []
    for (problem, descent), path in zip(job.descents.items(), data, strict=True):
        with store.opened(path, "data") as dataset:
            network = build(job, encode(dataset, job.subsample))
        rows += [(problem, step, *record) for step, record in records(network, job, descent)]
    table = pd.DataFrame(rows, columns=["problem", "step", *Record._fields]).rename_axis("row")
    table["converged"] &= table["value"].map(isfinite)
    labels = {"model": job.model, **job.reading.model_dump(), "width": job.width, "seed": job.seed}
    return xr.Dataset({name: ("row", table[name].tolist()) for name in table}, attrs=labels)


def records(
    network: TheoryNetwork, job: TheoryJob, descent: Descent | None
) -> Iterator[tuple[int, Record]]:
    """Every measurement, with its step. The network is trained on the way."""
    initial = matrices(network)

    def state(point: Point) -> list[Record]:
        return [*convexity(point), *neighbourhood(network, initial, job)]

    point = Point(network, job.measuring)
    start = [*assumptions(network, job), *state(point), far_hessian(network, point.gradient, job)]
    yield from ((0, record) for record in start)
    if descent is None:
        return
    optimiser, step = SafeguardedDescent(network, descent.omega), 0
    for checkpoint in descent.checkpoints:
        yield from ((step, record) for record in checked_step(point, optimiser))
        optimiser.run(checkpoint - step - 1)
        point, step = Point(network, job.measuring), checkpoint
        yield from ((step, record) for record in state(point))
    yield from ((step, record) for record in checked_step(point, optimiser))

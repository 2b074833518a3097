"""One measured number, and a way to measure away from the present weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from widthlab.curvature.hessian import Vector
from widthlab.curvature.lanczos import Estimate
from widthlab.studies.theory.measurement.networks import TheoryNetwork


class Record(NamedTuple):
    quantity: str
    value: float
    converged: bool = True
    layer: str = ""


def recorded(quantity: str, estimate: Estimate) -> Record:
    return Record(quantity, estimate.value, estimate.converged)


@contextmanager
def moved(network: TheoryNetwork, shift: Vector) -> Iterator[None]:
    """Give the network the weights θ + shift inside the block."""
    with torch.no_grad():
        origin = parameters_to_vector(network.parameters())
        vector_to_parameters(origin + shift, network.parameters())
    try:
        yield
    finally:
        vector_to_parameters(origin, network.parameters())


def loss_at(network: TheoryNetwork, shift: Vector) -> float:
    with moved(network, shift), torch.no_grad():
        return network.loss().item()

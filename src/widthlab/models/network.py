"""What training and evaluation need from a model's `nn.Module`."""

import pkgutil
from typing import Any, ClassVar, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from widthlab.data.domain import Domain
from widthlab.models.model import Blueprint

Inputs = Float[Tensor, "function channel *grid"]
Rows = Int[Tensor, " row"] | slice
Groups = dict[str, list[nn.Parameter]]
Fused = dict[str, list[int]]
"""The layers that run as fused kernels, each with its tiling."""
_GPU_PASS_BYTES = 2**31  # a larger pass would keep no GPU busier


class At(NamedTuple):
    """Some values of the outputs: `outputs.flatten(1)[functions[:, None], points]`."""

    points: Int[Tensor, "row point"]
    functions: Int[Tensor, " row"] | None = None
    """None where the rows are the functions."""


class Network(nn.Module):
    """`forward(u, at=None)` gives (function, *Domain.output_shape), or the values `at` names."""

    capturable: ClassVar[bool] = False
    """Whether a step is always the same kernels, with no atomic sums, so that a CUDA graph may
    replay it and torch's slower, deterministic kernels are not needed."""
    rounds_well: bool = False
    """Whether it has a path for `scope.fast(device, "fp16")`."""

    def fuse(self, u: Inputs, earlier: Fused | None) -> Fused:
        """Choose the 16-bit kernels for passes like `u`: the `earlier` ones, or the fastest."""
        return {}

    def aim(self, domain: Domain) -> None:
        """Answer at the scattered locations of `domain` from now on, if the model can."""

    def bytes_per_row(self, points: int | None) -> int:
        """What a pass at the active precision holds for a row of so many points, or of all.

        0 if batches must stay whole.
        """
        return 0

    def cached_rows(self) -> int:
        """The most rows that a CPU should take in one pass, for its cache's sake."""
        return 2**62

    def notes(self) -> dict[str, Any]:
        """Facts about the model as built, for the run's provenance."""
        return {}


def build(blueprint: Blueprint, domain: Domain) -> Network:
    """Make a network on the CPU. Its weights depend on nothing but the arguments."""
    settings = blueprint.settings
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(blueprint.seed)
        return pkgutil.resolve_name(settings.network)(settings, blueprint.width, domain)


def rows_at_once(network: Network, points: int | None, device: torch.device) -> int:
    """How many rows to take in one pass. What is free now plays no part, so reruns split alike."""
    each = network.bytes_per_row(points)
    memory, most = (
        (2**29, network.cached_rows()) if device.type == "cpu" else (_GPU_PASS_BYTES, 2**62)
    )
    if device.type == "cuda":  # the rest holds weights, the optimiser's state and the data
        memory = min(memory, int(0.45 * torch.cuda.get_device_properties(device).total_memory))
    return max(1, min(memory // each, most)) if each else 2**62


def parameter_groups(network: nn.Module) -> Groups:
    """The trainable parameters by role: input, hidden, spectral, output or bias.

    A layer may name its `role`. Otherwise complex weights are spectral, and of the other matrices
    the first reads the input and the last writes the output.
    """
    named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    vectors = {n for n, w in named.items() if w.ndim < 2 or n.rpartition(".")[2] == "bias"}
    matrices = [name for name in named if name not in vectors and not named[name].is_complex()]
    ends = {matrices[-1]: "output", matrices[0]: "input"} if matrices else {}
    groups: Groups = {role: [] for role in ("input", "hidden", "spectral", "output", "bias")}
    for name, weight in named.items():
        role = getattr(network.get_submodule(name.rpartition(".")[0]), "role", None)
        if role not in groups:
            role = "spectral" if weight.is_complex() else ends.get(name, "hidden")
        groups["bias" if name in vectors else str(role)].append(weight)
    return groups


def picked(outputs: Float[Tensor, "function ..."], at: At | None) -> Tensor:
    """What `forward` returns, for a model that has computed whole outputs."""
    if at is None:
        return outputs
    flat = outputs.flatten(1)
    return (
        flat.gather(1, at.points)
        if at.functions is None
        else flat[at.functions[:, None], at.points]
    )


def take(table: Tensor, rows: Rows) -> Tensor:
    """`table[rows]`, by the faster route."""
    return table[rows] if isinstance(rows, slice) else table.index_select(0, rows)

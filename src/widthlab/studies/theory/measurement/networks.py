"""The DON of section 5 and the FNO of section 6: float64, without biases.

The FNO's DFT runs over the width. With C and S its cosine and sine parts, H = C + S the Hartley
transform and J the reversal of indices modulo m,

    Re(F*RF) = CRC + SRS = (HRH + J·HRH·J) / 2.

H is orthogonal, so storing HRH in place of R changes no norm, no eigenvalue, no step of gradient
descent and no Gaussian initialisation, and it spares every transform.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from math import log, sqrt
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from widthlab.studies.theory.measurement.samples import Samples
from widthlab.studies.theory.settings import Don, Fno, Reading, TheoryJob

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    # Beyond 40 the two sides of the threshold agree to the last bit.
    "softplus": partial(softplus, threshold=40),
}


def mirrored(tensor: Tensor, *dims: int) -> Tensor:
    """Apply J along each of `dims`."""
    return tensor.flip(dims).roll([1] * len(dims), dims)


class Layer(nn.Module):
    """The matrix scale · (W + gain · Re(F*RF)), for a unitary F. Only Fourier layers have an R."""

    def __init__(
        self,
        scale: float,
        weight: Float[Tensor, "out in"],
        fourier: Float[Tensor, "out in"] | None = None,
        gain: float = 0.0,
    ) -> None:
        super().__init__()
        self.scale, self.gain = scale, gain
        self.W = nn.Parameter(weight)
        self.R = None if fourier is None else nn.Parameter(fourier)

    def unscaled(self) -> Float[Tensor, "out in"]:
        if self.R is None:
            return self.W
        return self.W.add(self.R + mirrored(self.R, 0, 1), alpha=self.gain / 2)

    def forward(self, inputs: Float[Tensor, "row in"]) -> Float[Tensor, "row out"]:
        return self.scale * (inputs @ self.unscaled().T)


class Chain(nn.Module):
    """Layers with the activation between them, and the rows that they are evaluated on."""

    def __init__(self, layers: list[Layer], activation: str, inputs: Float[Tensor, "row in"]):
        super().__init__()
        self.registered = nn.ModuleList(layers)
        self.layers, self.phi, self.inputs = layers, ACTIVATIONS[activation], inputs

    def forward(self) -> Float[Tensor, "row out"]:
        signal = self.inputs
        for layer in self.layers[:-1]:
            signal = self.phi(layer(signal))
        return self.layers[-1](signal)


class Network(nn.Module, ABC):
    """An operator together with its training data."""

    def __init__(self, samples: Samples, **chains: Chain) -> None:
        super().__init__()
        self.registered = nn.ModuleDict(chains)
        self.chains, self.targets = chains, samples.targets

    @abstractmethod
    def forward(self) -> Float[Tensor, "function point"]: ...

    def loss(self) -> Float[Tensor, ""]:
        return (self() - self.targets).square().mean()


class DeepONet(Network):
    """Equations 1, 10 and 11."""

    def forward(self) -> Float[Tensor, "function point"]:
        return self.chains["branch"]() @ self.chains["trunk"]().T


class FourierOperator(Network):
    """Equation 39."""

    def forward(self) -> Float[Tensor, "function point"]:
        return self.chains["fno"]().view_as(self.targets)


def build(job: TheoryJob, samples: Samples) -> Network:
    """The job's network, initialised as Assumptions 3 and 6 say."""
    draw = _Initialiser(job.width, job.reading, torch.Generator().manual_seed(job.seed))
    if isinstance(job.network, Fno):
        return FourierOperator(samples, fno=draw.fno(job.network, samples.joined()))
    return DeepONet(
        samples,
        branch=draw.tower(job.network, samples.functions),
        trunk=draw.tower(job.network, samples.locations),
    )


def standard_deviation(sigma: float, width: int) -> float:
    """That of the hidden weights, chosen so that their matrix has a norm below σ√m."""
    return sigma / (2 * (1 + sqrt(log(width) / (2 * width))))


class _Initialiser(NamedTuple):
    width: int
    reading: Reading
    generator: torch.Generator

    def tower(self, don: Don, inputs: Float[Tensor, "row in"]) -> Chain:
        middle = [Layer(self.width**-0.5, self.hidden(don.sigma)) for _ in range(don.depth - 2)]
        return self.chain(inputs, don.sigma, middle, don.outputs)

    def fno(self, fno: Fno, inputs: Float[Tensor, "row in"]) -> Chain:
        # The printed kernel is √m times the unitary one, and it is applied twice.
        gain = self.width if self.reading.dft == "literal" else 1
        middle = [
            Layer(self.width**-0.5, self.hidden(fno.sigma_w), self.hidden(fno.sigma_r), gain)
            for _ in range(fno.depth)
        ]
        return self.chain(inputs, fno.sigma_w, middle, outputs=1)

    def chain(
        self, inputs: Float[Tensor, "row in"], sigma: float, middle: list[Layer], outputs: int
    ) -> Chain:
        divisor = self.width if self.reading.first_layer == "width" else inputs.shape[1]
        first = Layer(divisor**-0.5, self.hidden(sigma, inputs.shape[1]))
        last = Layer(self.width**-0.5, normalize(self.gaussian(outputs, self.width), dim=1))
        return Chain([first, *middle, last], self.reading.activation, inputs)

    def hidden(self, sigma: float, columns: int | None = None) -> Float[Tensor, "width column"]:
        entries = self.gaussian(self.width, columns or self.width)
        return standard_deviation(sigma, self.width) * entries

    def gaussian(self, rows: int, columns: int) -> Float[Tensor, "row column"]:
        return torch.randn(rows, columns, generator=self.generator, dtype=torch.float64)

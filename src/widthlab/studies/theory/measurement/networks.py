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

from widthlab.curvature.hessian import Closure
from widthlab.curvature.lanczos import Estimate
from widthlab.studies.theory.measurement.samples import Samples
from widthlab.studies.theory.settings import PaperReading, TheoryDon, TheoryFno, TheoryJob

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    # Beyond 40 the two sides of the threshold agree to the last bit.
    "softplus": partial(softplus, threshold=40),
}


def mirrored(tensor: Tensor, *dims: int) -> Tensor:
    """Apply J along each of `dims`."""
    return tensor.flip(dims).roll([1] * len(dims), dims)


class ScaledLayer(nn.Module):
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

    def __init__(self, layers: list[ScaledLayer], activation: str, inputs: Float[Tensor, "row in"]):
        super().__init__()
        self.registered = nn.ModuleList(layers)
        self.layers, self.phi, self.inputs = layers, ACTIVATIONS[activation], inputs

    def forward(self) -> Float[Tensor, "row out"]:
        signal = self.inputs
        for layer in self.layers[:-1]:
            signal = self.phi(layer(signal))
        return self.layers[-1](signal)


class Bounds(NamedTuple):
    """λ, ϱ and c/√m of the lemmas, as measured on one chain."""

    value: float
    gradient: float
    hessian: Estimate


class TheoryNetwork(nn.Module, ABC):
    """An operator together with its training data."""

    def __init__(self, samples: Samples, **chains: Chain) -> None:
        super().__init__()
        self.registered = nn.ModuleDict(chains)
        self.chains, self.targets = chains, samples.targets

    @abstractmethod
    def forward(self) -> Float[Tensor, "function point"]: ...

    @abstractmethod
    def plugged_in(self, slope: float, *bounds: Bounds) -> tuple[float, float]:
        """The c₁/√m that its theorems take off α, and their β, if |ℓ′| averages `slope`."""

    def loss(self) -> Float[Tensor, ""]:
        return (self() - self.targets).square().mean()

    def relaxations(self) -> list[Closure]:
        """Scalars that are nowhere in Q_κ more curved than the loss, if it is less than a cone."""
        return []


class TheoryDeepONet(TheoryNetwork):
    """Equations 1, 10 and 11."""

    def __init__(self, don: TheoryDon, samples: Samples, draw: "_Initialiser") -> None:
        def tower(inputs: Float[Tensor, "row in"]) -> Chain:
            middle = [
                ScaledLayer(draw.width**-0.5, draw.hidden(don.sigma)) for _ in range(don.depth - 2)
            ]
            return draw.chain(inputs, don.sigma, middle, don.outputs)

        super().__init__(samples, branch=tower(samples.functions), trunk=tower(samples.locations))
        self.outputs = don.outputs

    def forward(self) -> Float[Tensor, "function point"]:
        return self.chains["branch"]() @ self.chains["trunk"]().T

    def plugged_in(self, slope: float, *bounds: Bounds) -> tuple[float, float]:
        f, g = bounds
        penalty = slope * self.outputs * (g.value * f.hessian.value + f.value * g.hessian.value)
        squared = 4 * self.outputs**2 * (g.value * f.gradient + f.value * g.gradient) ** 2
        return penalty, squared + slope * self.outputs * f.gradient * g.gradient + penalty

    def relaxations(self) -> list[Closure]:
        """In Q_κ, dᵀXd ≥ 0 for the cross blocks X, so dᵀHd ≥ dᵀ(H − μX)d for any μ ≥ 0."""
        return [partial(self._less_cross, mu) for mu in (0.5, 1.0)]

    def _less_cross(self, mu: float) -> Float[Tensor, ""]:
        """A scalar whose Hessian is H − μX, with the X of Definition 2."""
        branch, trunk = (chain() for chain in self.chains.values())
        error = branch @ trunk.T - self.targets
        changes = (branch - branch.detach()) @ (trunk - trunk.detach()).T
        return (error.square() - mu * 2 * error.detach() * changes).mean()


class TheoryFourierOperator(TheoryNetwork):
    """Equation 39."""

    def __init__(self, fno: TheoryFno, samples: Samples, draw: "_Initialiser") -> None:
        # The printed kernel is √m times the unitary one, and it is applied twice.
        gain = draw.width if draw.reading.dft == "literal" else 1
        middle = [
            ScaledLayer(draw.width**-0.5, draw.hidden(fno.sigma_w), draw.hidden(fno.sigma_r), gain)
            for _ in range(fno.depth)
        ]
        super().__init__(samples, fno=draw.chain(samples.joined(), fno.sigma_w, middle, outputs=1))

    def forward(self) -> Float[Tensor, "function point"]:
        return self.chains["fno"]().view_as(self.targets)

    def plugged_in(self, slope: float, *bounds: Bounds) -> tuple[float, float]:
        (f,) = bounds
        return slope * f.hessian.value, 2 * f.gradient**2 + slope * f.hessian.value


_NETWORKS: dict[type, Callable[..., TheoryNetwork]] = {
    TheoryDon: TheoryDeepONet,
    TheoryFno: TheoryFourierOperator,
}


def build(job: TheoryJob, samples: Samples) -> TheoryNetwork:
    """The job's network, initialised as Assumptions 3 and 6 say."""
    draw = _Initialiser(job.width, job.reading, torch.Generator().manual_seed(job.seed))
    return _NETWORKS[type(job.network)](job.network, samples, draw)


def standard_deviation(sigma: float, width: int) -> float:
    """That of the hidden weights, chosen so that their matrix has a norm below σ√m."""
    return sigma / (2 * (1 + sqrt(log(width) / (2 * width))))


class _Initialiser(NamedTuple):
    width: int
    reading: PaperReading
    generator: torch.Generator

    def chain(
        self, inputs: Float[Tensor, "row in"], sigma: float, middle: list[ScaledLayer], outputs: int
    ) -> Chain:
        divisor = self.width if self.reading.first_layer == "width" else inputs.shape[1]
        first = ScaledLayer(divisor**-0.5, self.hidden(sigma, inputs.shape[1]))
        last = ScaledLayer(self.width**-0.5, normalize(self.gaussian(outputs, self.width), dim=1))
        return Chain([first, *middle, last], self.reading.activation, inputs)

    def hidden(self, sigma: float, columns: int | None = None) -> Float[Tensor, "width column"]:
        entries = self.gaussian(self.width, columns or self.width)
        return standard_deviation(sigma, self.width) * entries

    def gaussian(self, rows: int, columns: int) -> Float[Tensor, "row column"]:
        return torch.randn(rows, columns, generator=self.generator, dtype=torch.float64)

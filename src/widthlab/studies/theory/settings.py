"""The settings that one job of the theory study depends on."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from widthlab.config.base import AnyCase, Count, Listed, Natural, Positive, Settings, SortedOnce

TRUNK_INPUTS = 5
"""A constant, and two cosine-sine pairs of the output location."""


def _smooth(activation: Any) -> Any:
    if isinstance(activation, str) and activation.strip().lower() in ("selu", "relu"):
        raise ValueError(
            "Assumptions 2 and 5 need a smooth, 1-Lipschitz activation, but the slopes of ReLU and "
            "SELU jump at 0 and SELU's reaches 1.76: use tanh or softplus"
        )
    return activation


ModelName = Annotated[Literal["don", "fno"], AnyCase]


class PaperReading(Settings):
    """The activation, and how to read the paper where its text and its proofs differ."""

    activation: Annotated[Literal["tanh", "softplus"], AnyCase, BeforeValidator(_smooth)]
    first_layer: Annotated[Literal["width", "input"], AnyCase] = "width"
    dft: Annotated[Literal["unitary", "literal"], AnyCase] = "unitary"


class Subsample(Settings):
    """How much of each data set is used."""

    functions: Count = 16
    sensors: Count = 8
    points: Count = 8


class TheoryDon(Settings):
    """L, K and σ₀ of section 5."""

    name: ClassVar[str] = "don"
    title: ClassVar[str] = "DON"
    dfts: ClassVar[tuple[str, ...]] = ("unitary",)
    """The readings that give different networks."""

    depth: Annotated[Count, Field(ge=2)] = 3
    outputs: Count = 4
    sigma: Positive = 1.0

    def sigma_of(self, letter: str) -> float:
        """That of the hidden matrices W or R."""
        return self.sigma

    def input_dimension(self, subsample: Subsample) -> int:
        """The longest vector that enters a first layer."""
        return max(subsample.sensors + 1, TRUNK_INPUTS)


class TheoryFno(Settings):
    """L, σ₁,w and σ₁,r of section 6."""

    name: ClassVar[str] = "fno"
    title: ClassVar[str] = "FNO"
    dfts: ClassVar[tuple[str, ...]] = ("unitary", "literal")

    depth: Count = 2
    sigma_w: Positive = 0.5
    sigma_r: Positive = 0.5

    def sigma_of(self, letter: str) -> float:
        return self.sigma_r if letter == "R" else self.sigma_w

    def input_dimension(self, subsample: Subsample) -> int:
        return subsample.sensors + 1 + TRUNK_INPUTS


ARCHITECTURES: dict[str, type[TheoryDon | TheoryFno]] = {
    TheoryDon.name: TheoryDon,
    TheoryFno.name: TheoryFno,
}


class Measuring(Settings):
    """The cone's cosine κ, and when an iteration stops."""

    kappa: Annotated[float, Field(gt=0, lt=1)] = 0.5
    tolerance: Annotated[float, Field(ge=1e-12, lt=1)] = 1e-4
    max_products: Count = 300


class Descent(Settings):
    """Gradient descent with η = ω/β, measured at the start and at each checkpoint."""

    omega: Annotated[float, Field(gt=0, lt=2)] = 1.0
    checkpoints: Annotated[tuple[Count, ...], Listed, SortedOnce] = (3, 10, 30, 100, 300, 1000)


class TheoryJob(Settings):
    """One network at one seed, measured on each of its problems."""

    reading: PaperReading
    network: TheoryDon | TheoryFno
    width: Count
    seed: Natural
    subsample: Subsample = Subsample()
    measuring: Measuring = Measuring()
    descents: dict[str, Descent | None]
    """By problem. None measures the initialisation alone."""

    @property
    def model(self) -> str:
        return self.network.name

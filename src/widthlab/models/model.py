"""What a study knows of a model without building it, and so without torch."""

from math import prod
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from widthlab.config.base import AnyCase, Count, Settings, Whole
from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError
from widthlab.models import model_class

Width = Annotated[Whole, Field(ge=1, le=4096)]
Seed = Annotated[Whole, Field(ge=0, lt=2**31)]
Depth = Annotated[Count, Field(le=64)]
Parametrisation = Literal["paper", "standard", "mup"]


class Model(Settings):
    """A subclass's fields are the config keys of that model alone."""

    network: ClassVar[str]
    """`module:Class` of its `Network`, which is made from these settings, a width and a domain."""
    title: ClassVar[str] = ""
    scattered: ClassVar[bool] = False
    """Whether it can answer at any location, and not only on a grid."""
    draws_pairs: ClassVar[bool] = False
    """Whether one value costs it so much less than a function that batches should count values."""

    @classmethod
    def config_keys(cls) -> list[str]:
        return [key for key, field in cls.model_fields.items() if not field.exclude]

    @property
    def user_code(self) -> str | None:
        """The user's function that it calls, if any."""
        return None

    def check(self, sizes: Sizes, optimiser: str) -> None:
        """Refuse what the model cannot train on, or with."""
        if sizes.scattered and not self.scattered:
            raise WidthlabError(
                "This model needs outputs on a grid, and these are at scattered points: take it "
                "out of `models`."
            )

    def parameters(self, width: int, sizes: Sizes) -> int:
        """About how many weights it has; unless overridden, as many as a deep MLP."""
        return width * (prod(sizes.input_grid) * sizes.input_channels + 6 * width)

    def multiplications(self, width: int, sizes: Sizes, pairs: bool) -> int:
        """About how many the forward pass takes for one function, or for one of `pairs`."""
        outputs = 1 if pairs else sizes.points * sizes.output_channels
        return self.parameters(width, sizes) + width * outputs


class Layered(Model):
    """A model made of `Dense` layers."""

    parametrisation: Annotated[Parametrisation, AnyCase] = "paper"
    activation: Annotated[Literal["selu", "tanh", "gelu", "silu", "relu", "softplus"], AnyCase] = (
        "selu"
    )

    def check(self, sizes: Sizes, optimiser: str) -> None:
        super().check(sizes, optimiser)
        if self.parametrisation == "mup" and optimiser == "gd":
            raise WidthlabError(
                "parametrisation = mup is defined for adam and soap, and not for gd."
            )


class Blueprint(Settings):
    """All that decides a network before it is trained, but for the domain."""

    model: str
    width: int
    seed: int
    architecture: dict[str, Any] = {}

    @property
    def settings(self) -> Model:
        return model_class(self.model)(**self.architecture)

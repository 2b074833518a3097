"""The affine layer of both built-in models."""

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear

from widthlab.kernels.products import Affine
from widthlab.models.model import Parametrisation
from widthlab.models.parametrisation import Role, initial_bias, initial_weight


class Dense(nn.Module):
    """`nn.Linear`, with its start and its multiplier set by the parametrisation."""

    def __init__(self, inputs: int, outputs: int, scheme: Parametrisation, role: Role) -> None:
        super().__init__()
        weight, self.scale = initial_weight(scheme, role, (outputs, inputs))
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(initial_bias(scheme, outputs, inputs))
        self.role = "output" if role == "basis" else role

    def forward(self, x: Float[Tensor, "*row inputs"]) -> Float[Tensor, "*row outputs"]:
        return linear(x, self.scale * self.weight, self.bias)

    def affine(self) -> Affine:
        """The layer as the kernels take it."""
        return Affine(self.weight, self.bias, self.scale)

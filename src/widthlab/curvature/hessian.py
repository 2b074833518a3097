"""Derivatives of any scalar with respect to any parameters, as flat real vectors."""

from collections.abc import Callable, Iterable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from widthlab.errors import WidthlabError

Parameters = nn.Module | Iterable[Tensor]
Closure = Callable[[], Tensor]
Vector = Float[Tensor, "parameter"]


def trainable(parameters: Parameters) -> list[Tensor]:
    """The tensors to differentiate by: frozen ones are left out."""
    tensors = parameters.parameters() if isinstance(parameters, nn.Module) else parameters
    chosen = [tensor for tensor in tensors if tensor.requires_grad]
    if not chosen:
        raise WidthlabError("Curvature needs at least one parameter with requires_grad=True.")
    for tensor in chosen:
        if tensor.real.dtype not in (torch.float32, torch.float64):
            raise WidthlabError(f"Curvature needs float32 or float64, not {tensor.dtype}.")
    return chosen


def flatten(tensors: Iterable[Tensor]) -> Vector:
    """Join tensors end to end. A complex entry counts as two real ones."""
    return torch.cat([_real(tensor).reshape(-1) for tensor in tensors])


def gradient(value: Float[Tensor, ""], parameters: Sequence[Tensor]) -> Vector:
    """The flat gradient, leaving every `.grad` as it was."""
    return flatten(torch.autograd.grad(value, parameters, materialize_grads=True))


class Hessian:
    """The Hessian of `loss()`, applied to a flat vector by calling it.

    The loss and its gradient are evaluated once, so a product costs one backward pass. The
    parameters must keep their values while the operator is in use.
    """

    def __init__(self, parameters: Parameters, loss: Closure) -> None:
        self.parameters = trainable(parameters)
        with torch.enable_grad():
            value = loss()
            if value.numel() != 1 or not value.requires_grad:
                raise WidthlabError("The loss must be one number computed from the parameters.")
            gradients = torch.autograd.grad(
                value, self.parameters, create_graph=True, materialize_grads=True
            )
            self._gradients = [_real(part) for part in gradients]
        self._sizes = [part.numel() for part in self._gradients]

    def __call__(self, vector: Vector) -> Vector:
        varying = [
            (part, direction.view_as(part))
            for part, direction in zip(self._gradients, vector.split(self._sizes), strict=True)
            if part.requires_grad
        ]
        if not varying:
            return torch.zeros_like(vector)
        parts, directions = zip(*varying, strict=True)
        products = torch.autograd.grad(
            parts, self.parameters, directions, retain_graph=True, materialize_grads=True
        )
        return flatten(products).detach()

    def random_vector(self) -> Vector:
        """The same Gaussian vector at every call, drawn without touching torch's own generator."""
        like = self._gradients[0]
        generator = torch.Generator(like.device).manual_seed(0)
        # Single precision is drawn several times faster, and a start vector needs no more.
        noise = torch.randn(
            sum(self._sizes), generator=generator, device=like.device, dtype=torch.float32
        )
        return noise.to(like.dtype)


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor

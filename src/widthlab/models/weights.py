"""Named tensors as NetCDF variables."""

from collections.abc import Mapping

import torch
import xarray as xr
from torch import Tensor

from widthlab.errors import WidthlabError


def stored_tensors(tensors: Mapping[str, Tensor]) -> dict[str, xr.Variable]:
    """One variable each; a complex tensor gains a last axis of real and imaginary parts."""
    arrays = {name: _real(tensor).detach().cpu().numpy() for name, tensor in tensors.items()}
    return {
        name: xr.Variable([f"axis{axis}_{size}" for axis, size in enumerate(array.shape)], array)
        for name, array in arrays.items()
    }


def restore_tensors(tensors: Mapping[str, Tensor], stored: xr.Dataset) -> None:
    """Overwrite each tensor with the variable of its name."""
    for name, tensor in tensors.items():
        if name not in stored or stored[name].shape != _real(tensor).shape:
            raise WidthlabError(f"The stored weights do not fit this model at {name}.")
        _real(tensor).copy_(torch.from_numpy(stored[name].values))


def model_tensors(model: torch.nn.Module) -> dict[str, Tensor]:
    """A model's weights and buffers, under the names that files give them."""
    state = model.state_dict().items()
    return {f"model.{name}": tensor for name, tensor in state if isinstance(tensor, Tensor)}


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor

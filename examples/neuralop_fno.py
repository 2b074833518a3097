"""A model from another library: neuraloperator's FNO (`pip install neuraloperator`)."""

from neuralop.models import FNO


def build(width, input_shape, output_shape, modes=16):
    channels, *grid = input_shape
    return FNO(
        n_modes=(modes,) * len(grid),
        in_channels=channels,
        out_channels=output_shape[0],
        hidden_channels=width,
    )

"""`torch_layer` as one Triton kernel, which reads each field once and writes it once.

Triton has miscompiled such kernels, so this runs only where `verdicts` allows it.
"""

from typing import Any

import triton
import triton.language as tl

from widthlab.kernels import activations
from widthlab.kernels.half_layer import IN_PLACE, Operands, Results
from widthlab.kernels.tilings import Tiling

_SCALE = tl.constexpr(activations.SELU_SCALE)
_DEPTH = tl.constexpr(activations.SELU_SCALE * activations.SELU_ALPHA)


def triton_layer(operands: Operands, tiling: Tiling) -> Results:
    results, given = arguments(operands, tiling)
    programs = len(operands.h) * triton.cdiv(given["CHANNELS"], given["CHANNEL_TILE"])
    kernel[(programs,)](**given, num_warps=tiling.warps, num_stages=tiling.stages)
    return results


def arguments(operands: Operands, tiling: Tiling) -> tuple[Results, dict[str, Any]]:
    """Empty results, and the kernel's arguments. All but the weight are contiguous."""
    h, weight, inverse, mixed, forward, activation, bias, kept = operands
    (lines, points, inner), channels, waves = h.shape, weight.shape[1], inverse.shape[1]
    fields = h.new_empty(lines, points, channels)
    z = None if kept is not None or activation in IN_PLACE else h.new_empty(fields.shape)
    spectra = None if forward is None else h.new_empty(lines, waves, channels)
    return Results(fields, fields if z is None else z, spectra), {
        "h": h,
        "weight": weight,
        "inverse": inverse,
        "mixed": mixed,
        "forward": forward,
        "bias": bias,
        "kept": kept,
        "fields": fields,
        "before": z,
        "spectra": spectra,
        "ACTIVATION": activation,
        "POINTS": points,
        "INNER": inner,
        "CHANNELS": channels,
        "WAVES": waves,
        "INNER_STRIDE": weight.stride(0),
        "CHANNEL_STRIDE": weight.stride(1),
        "POINT_TILE": tiling.points,
        "INNER_TILE": tiling.inner,
        "CHANNEL_TILE": tiling.channels,
        "WAVE_TILE": max(16, triton.next_power_of_2(waves)),
    }


# Triton reads annotations as its own types, so tensors have none.
@triton.jit
def kernel(  # type: ignore[no-untyped-def]
    h,
    weight,
    inverse,
    mixed,
    forward,
    bias,
    kept,
    fields,
    before,
    spectra,
    ACTIVATION: tl.constexpr,
    POINTS: tl.constexpr,
    INNER: tl.constexpr,
    CHANNELS: tl.constexpr,
    WAVES: tl.constexpr,
    INNER_STRIDE: tl.constexpr,
    CHANNEL_STRIDE: tl.constexpr,
    POINT_TILE: tl.constexpr,
    INNER_TILE: tl.constexpr,
    CHANNEL_TILE: tl.constexpr,
    WAVE_TILE: tl.constexpr,
):
    """A program takes some channels along one whole line, so its spectra need no atomic sums."""
    siblings: tl.constexpr = (CHANNELS + CHANNEL_TILE - 1) // CHANNEL_TILE
    line = (tl.program_id(0) // siblings).to(tl.int64)
    channel = tl.program_id(0) % siblings * CHANNEL_TILE + tl.arange(0, CHANNEL_TILE)[None, :]
    wave = tl.arange(0, WAVE_TILE)
    in_spectra = line * (WAVES * CHANNELS) + (wave[:, None] * CHANNELS + channel)
    is_spectrum = (wave[:, None] < WAVES) & (channel < CHANNELS)
    h += line * (POINTS * INNER)
    start = line * (POINTS * CHANNELS)

    sums = tl.zeros((CHANNEL_TILE, WAVE_TILE), tl.float32)
    for first_point in range(0, POINTS, POINT_TILE):
        point = first_point + tl.arange(0, POINT_TILE)[:, None]
        z = tl.zeros((POINT_TILE, CHANNEL_TILE), tl.float32)
        for first_inner in range(0, INNER, INNER_TILE):
            inner = first_inner + tl.arange(0, INNER_TILE)
            across, down = inner[None, :], inner[:, None]
            left = tl.load(h + (point * INNER + across), (point < POINTS) & (across < INNER), 0.0)
            in_weight = down * INNER_STRIDE + channel * CHANNEL_STRIDE
            right = tl.load(weight + in_weight, (down < INNER) & (channel < CHANNELS), 0.0)
            z = tl.dot(left, right, z)
        in_waves = point * WAVES + wave[None, :]
        is_wave = (point < POINTS) & (wave[None, :] < WAVES)
        if mixed is not None:
            waves = tl.load(inverse + in_waves, is_wave, 0.0)
            z = tl.dot(waves, tl.load(mixed + in_spectra, is_spectrum, 0.0), z)

        in_line, is_field = point * CHANNELS + channel, (point < POINTS) & (channel < CHANNELS)
        if kept is None:
            z += tl.load(bias + channel, channel < CHANNELS, 0.0).to(tl.float32)
            if before is not None:
                tl.store(before + start + in_line, z.to(tl.float16), is_field)
            z = _value(z, ACTIVATION)
        else:
            z *= _slope(tl.load(kept + start + in_line, is_field, 0.0).to(tl.float32), ACTIVATION)
        result = z.to(tl.float16)
        tl.store(fields + start + in_line, result, is_field)
        if forward is not None:
            sums = tl.dot(tl.trans(result), tl.load(forward + in_waves, is_wave, 0.0), sums)
    if forward is not None:
        tl.store(spectra + in_spectra, (tl.trans(sums) * (1 / POINTS)).to(tl.float16), is_spectrum)


@triton.jit
def _value(z, ACTIVATION: tl.constexpr):  # type: ignore[no-untyped-def]
    """Each passes NaN on, so that an overflow is seen."""
    if ACTIVATION == "selu":
        y = tl.where(z > 0, z * _SCALE, (tl.exp(z) - 1) * _DEPTH)
    elif ACTIVATION == "tanh":
        y = 2 * tl.sigmoid(2 * z) - 1
    elif ACTIVATION == "relu":
        y = tl.where(z < 0, 0.0, z)
    elif ACTIVATION == "gelu":
        y = z * _normal_cdf(z)
    elif ACTIVATION == "silu":
        y = z * tl.sigmoid(z)
    else:
        tl.static_assert(ACTIVATION == "softplus")
        y = tl.where(z < 0, 0.0, z) + tl.log(1 + tl.exp(-tl.abs(z)))
    return y


@triton.jit
def _slope(kept, ACTIVATION: tl.constexpr):  # type: ignore[no-untyped-def]
    if ACTIVATION == "selu":
        slope = tl.where(kept > 0, _SCALE, kept + _DEPTH)
    elif ACTIVATION == "tanh":
        slope = 1 - kept * kept
    elif ACTIVATION == "relu":
        slope = tl.where(kept > 0, 1.0, 0.0)
    elif ACTIVATION == "gelu":
        slope = _normal_cdf(kept) + kept * tl.exp(-0.5 * kept * kept) * 0.3989422804  # 1/√2π
    elif ACTIVATION == "silu":
        share = tl.sigmoid(kept)
        slope = share * (1 + kept * (1 - share))
    else:
        tl.static_assert(ACTIVATION == "softplus")
        slope = tl.sigmoid(kept)
    return slope


@triton.jit
def _normal_cdf(z):  # type: ignore[no-untyped-def]
    return 0.5 + 0.5 * tl.erf(z * 0.7071067812)  # 1/√2

"""Memory and time to request for a job, from counts alone. They err on the generous side."""

from math import ceil

_BASE_MB = 1500  # Python with torch, and one pass's activations
_CUDA_MB = 2500  # CUDA's libraries in the host's memory
# Multiplications a second and the least seconds a step, for a modest core and a modest GPU.
_SPEED = {False: (1e10, 1e-3), True: (1.5e12, 5e-4)}
# To wait for the GPU, start CUDA, try the fused kernels and capture a graph.
_GPU_START_SECONDS = 60


def data_resources(values: int, measured_mb: float = 0) -> dict[str, int]:
    """`measured_mb` is what reading the data took while planning, if it was read."""
    memory = max(values * 24e-6, 1.2 * measured_mb)
    return {"mem_mb": _BASE_MB + ceil(memory), "runtime": 15 + values // 10**7}


def gains_from_gpu(steps: int, multiplications: float) -> bool:
    """Whether a run ends sooner on a GPU. Counts alone decide, so reruns choose alike."""
    on_cpu, on_gpu = (_training_seconds(steps, multiplications, gpu) for gpu in (False, True))
    return on_gpu + _GPU_START_SECONDS < on_cpu


def training_resources(
    values: int, weights: int, steps: int, multiplications: float, on_gpu: bool
) -> dict[str, int]:
    """`multiplications` are those of one step."""
    return {
        "gpu": int(on_gpu),
        "mem_mb": _BASE_MB + on_gpu * _CUDA_MB + ceil(values * 24e-6 + weights * 40e-6),
        "runtime": 10 + ceil(_training_seconds(steps, multiplications, on_gpu) / 60),
    }


def evaluation_resources(values: int, weights: int, multiplications: float) -> dict[str, int]:
    return {
        "mem_mb": _BASE_MB + ceil(values * 24e-6 + weights * 16e-6),
        "runtime": 10 + ceil(multiplications / _SPEED[False][0] / 60),
    }


def _training_seconds(steps: int, multiplications: float, on_gpu: bool) -> float:
    speed, least = _SPEED[on_gpu]
    return steps * (least + multiplications / speed)

"""Memory and time to request for a job, from its sizes alone. They err on the generous side."""

from math import ceil, prod

from widthlab.config.run import Run
from widthlab.config.training import DEPTHS
from widthlab.data.layout import Sizes
from widthlab.errors import WidthlabError

MAX_PARAMETERS = 2**30
_BASE_MB = 1500  # Python with torch, and one pass's activations
_CUDA_MB = 2500  # CUDA's libraries in the host's memory
# Multiplications a second and the least seconds a step, for a modest core and a modest card.
_SPEED = {False: (1e10, 1e-3), True: (1.5e12, 5e-4)}


def parameters(run: Run, sizes: Sizes) -> int:
    """About how many weights a run has. A user's model is taken for a DON."""
    m, settings = run.width, run.training
    if run.model == "fno":
        return _depth(run) * (2 * _modes(run, sizes) + 1) * m * m
    inputs = prod(sizes.input_grid) * sizes.input_channels
    return m * (inputs + 2 * (_depth(run) - 1) * m + 2 * (settings.basis or m))


def multiplications(run: Run, sizes: Sizes) -> float:
    """About how many one row of a batch takes, forwards and backwards."""
    m, outputs = run.width, sizes.points * sizes.output_channels
    if run.model != "fno":
        return 3 * (parameters(run, sizes) + (m * outputs if run.training.points == "all" else 0))
    grid, modes = prod(sizes.output_grid), _modes(run, sizes)
    layer = m * m * (grid + 4 * modes) + m * grid * (4 * min(modes, 64) + 20)
    return 3 * (_depth(run) * layer + (m + 20) * outputs)


def data_resources(sizes: Sizes) -> dict[str, int]:
    return {"mem_mb": _BASE_MB + ceil(sizes.values * 24e-6), "runtime": 15 + sizes.values // 10**7}


def training_resources(run: Run, sizes: Sizes, on_gpu: bool) -> dict[str, int]:
    weights = parameters(run, sizes)
    if weights > MAX_PARAMETERS:
        raise WidthlabError(
            f"Width {run.width} gives about {weights:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Use a smaller width or fewer modes."
        )
    speed, least = _SPEED[on_gpu]
    step = least + int(run.training.batch_size) * multiplications(run, sizes) / speed
    return {
        "gpu": int(on_gpu),
        "threads": run.training.threads,
        "mem_mb": _BASE_MB + on_gpu * _CUDA_MB + ceil(sizes.values * 16e-6 + weights * 40e-6),
        "runtime": 10 + ceil(run.training.steps * step / 60),
    }


def evaluation_resources(runs: list[Run], sizes: Sizes) -> dict[str, int]:
    functions = sizes.validation_samples + sizes.test_samples
    seconds = sum(1 + functions * multiplications(run, sizes) / _SPEED[False][0] for run in runs)
    weights = max(parameters(run, sizes) for run in runs)
    return {
        "mem_mb": _BASE_MB + ceil(sizes.values * 16e-6 + weights * 16e-6),
        "runtime": 10 + ceil(seconds / 60),
    }


def _depth(run: Run) -> int:
    return run.training.depth or DEPTHS["fno" if run.model == "fno" else "don"]


def _modes(run: Run, sizes: Sizes) -> int:
    *others, last = (size * (1 + run.training.padding) for size in sizes.output_grid)
    modes = run.training.modes
    return ceil(min(modes, last // 2 + 1) * prod(min(2 * modes - 1, size) for size in others))

"""Run the CUDA tests, time every cell of the paper on this GPU, and print one table.

python benchmarks/gpu.py               meant to take under 5 minutes
python benchmarks/gpu.py --tiny        the same course on a CPU, at sizes that mean nothing
python benchmarks/gpu.py --tail-loss   instead, 16 bits against fp32 over three seeds
"""

import argparse
import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path

import pandas as pd
import torch
from cases import Case

from widthlab import store
from widthlab.evaluation.status import outcome
from widthlab.training import device as devices
from widthlab.training import loop
from widthlab.training.precision import CHECK_EVERY, described
from widthlab.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
PROBLEMS = "antiderivative", "diffusion_reaction", "burgers"
WIDTHS = 10, 50, 100, 200, 500
# Milliseconds a step on an H100, summed over the problems. The DON's are compiled JAX's.
TARGETS = {("don", 10): 0.38, ("don", 50): 0.53, ("fno", 500): 22}
TARGETS |= {("fno", 10): 1.5, ("fno", 50): 2.8, ("fno", 100): 4.1, ("fno", 200): 7.7}
TARGET_GB = 4
PAPER_STEPS = 3 * 80_000  # of each cell, over its seeds
# With their steps. The last has so few values that it learns them by heart.
TAIL_CASES = {
    Case("fno", "burgers", 10, grid=64, batch_size=32, samples=400): 15_000,
    Case("fno", "antiderivative", 10, grid=32, batch_size=50, samples=500): 7_000,
    Case("fno", "antiderivative", 10, grid=32, batch_size=64, samples=64): 15_000,
}


def run_of(case, seed=0, **keys):
    small = replace(case, width=1, samples=2)
    run = small.trainer(small.dataset(), "cpu").run
    training = run.training.model_copy(update=keys)
    return run.model_copy(update={"width": case.width, "seed": seed, "training": training})


def compile_kernels(case, device):
    """A trial on two functions leaves the kernels in Triton's cache, for the one that is timed."""
    case = replace(case, samples=2)
    with redirect_stdout(StringIO()):
        case.trainer(case.dataset(), device).steps()


def passes_tests(device, cases):
    """Nothing is timed yet, so meanwhile the other cores compile kernels and make the data."""
    command = [sys.executable, "-m", "pytest", "--noconftest", "-q", "--tb=short", "tests/gpu"]
    workers = max(1, min(8, (os.cpu_count() or 1) - 2))
    with (
        subprocess.Popen([*command, "-k", device], cwd=ROOT) as tests,
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
    ):
        jobs = [pool.submit(compile_kernels, case, device) for case in cases if case.model == "fno"]
        for case in cases:
            case.dataset()
        for job in jobs:
            job.result()
    return tests.returncode == 0


def timed(run, case, device, count):
    """The milliseconds of a step, the path that it took, and the GB that the GPU held."""
    if device == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    trainer = Trainer(run, case.dataset(), torch.device(device))
    steps = trainer.steps()
    for _ in range(3):
        float(next(steps))
    began = time.perf_counter()
    for _ in range(count):
        loss = next(steps)
    float(loss)  # waits for the GPU
    milliseconds = 1e3 * (time.perf_counter() - began) / count
    facts, fused = described(trainer.stretches), trainer.stretches[-1].fused
    path = f"{facts['precision']} {facts['kernels']}"
    if fused:
        path += f" {len(fused)}/{len(trainer.network.half_layer.lines)}"
    return milliseconds, path, torch.cuda.max_memory_reserved() / 1e9 if device == "cuda" else None


def measured(case, device):
    print(f"Timing {case.model} {case.problem} m={case.width}.", file=sys.stderr)
    run = run_of(case, precision="fp16")
    with redirect_stdout(sys.stderr):
        # So many steps that one comparison with fp32 is among them.
        ms, path, memory = timed(run, case, device, CHECK_EVERY if device == "cuda" else 3)
        exact = ms
        if path.startswith("fp16"):
            exact = timed(run_of(case, precision="fp32"), case, device, 10)[0]
    labels = {"model": case.model, "m": case.width, "problem": case.problem}
    return labels | {"ms": ms, "path": path, "GB": memory, "fp32": exact}


def table(rows):
    cells = pd.DataFrame(rows).astype({"GB": float})
    cells["text"] = cells.ms.map("{:.2f} ".format) + cells.path
    result = cells.pivot(index=["model", "m"], columns="problem", values="text")
    groups = cells.groupby(["model", "m"])
    result["sum"], result["target"] = groups.ms.sum(), result.index.map(TARGETS.get)
    result["sum in fp32"], result["GB"] = groups.fp32.sum(), groups.GB.max()
    fast, exact = (PAPER_STEPS * cells[column].sum() / 3.6e6 for column in ("ms", "fp32"))
    return (
        f"{result.rename_axis(columns=None).to_string(float_format='%.2f', na_rep='')}\n"
        f"Milliseconds a step. `triton a/b`: a of b layer shapes are fused. The targets are an "
        f"H100's; that for memory is {TARGET_GB} GB.\n"
        f"The paper's steps take {fast:.2f} hours if all stay in 16 bits, and {exact:.2f} in fp32."
    )


def trained(case, device, seed, **keys):
    """Through the loop of a real job."""
    run = run_of(case, seed, log_every=5, **keys)
    print(f"Training {run.label} with {keys}.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        store.write(case.dataset().assign_attrs(digest=""), Path(folder, "data.nc"), "data")
        return loop.train(run, Path(folder, "data.nc"), f"{folder}/run.nc", device, {})


def tail_losses(device, tiny):
    """The control is fp32 at a rate that is larger by a millionth: what chance alone does."""
    rows = []
    for case, seed in product(TAIL_CASES, range(3)):
        train = partial(trained, case, device, seed, steps=20 if tiny else TAIL_CASES[case])
        runs = train(precision="fp32"), train(precision="fp16")
        control = train(precision="fp32", learning_rate=1.000001e-3)
        exact, fast, nudged = (outcome(run)["tail_loss"] for run in (*runs, control))
        rows.append(
            {"problem": f"{case.problem}, {case.samples} functions", "seed": seed, "fp32": exact}
            | {"ratio": fast / exact, "control": nudged / exact}
            | {"fp32 from step": runs[1].attrs.get("fp32_from_step", "never")}
        )
    tails = pd.DataFrame(rows)
    means = tails.groupby("problem").ratio.prod() ** (1 / 3)
    return (
        f"{tails.to_string(index=False, float_format='%.3g')}\n"
        f"Geometric means of the ratios (target: within 1.2): {means.round(2).to_dict()}"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--tail-loss", action="store_true")
    options, began = parser.parse_args(), time.monotonic()
    device = "cuda" if torch.cuda.is_available() and not options.tiny else "cpu"
    name = f"{devices.name(devices.prepare(device, 1))}, torch {torch.__version__}"
    if options.tail_loss:
        print(f"{name}\n{tail_losses(device, options.tiny)}")
        return
    if device == "cpu" and not options.tiny:
        sys.exit("torch finds no GPU. --tiny tries this script on the CPU.")
    cells = product(("don", "fno"), PROBLEMS, WIDTHS[:2] if options.tiny else WIDTHS)
    cases = [Case(*cell, *(32, 4, 4) * options.tiny) for cell in cells]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["WIDTHLAB_CACHE"] = cache  # the tests' trials, held on a busy GPU, must not last
        passed = passes_tests(device, cases)
        rows = [measured(case, device) for case in cases]
    print(f"\n{name}\n{table(rows)}")
    print(
        f"The tests {'passed' if passed else 'FAILED'}. All took {time.monotonic() - began:.0f} s."
    )
    sys.exit(not passed)


if __name__ == "__main__":
    main()

"""Time widthlab's training step beside its peers, in one run.

Each contender of a cell lives in a process of its own, pinned to the same cores. They take turns,
in an order that rotates, for several rounds. Peak memory counts what a contender adds to a process
that has already imported its libraries and loaded the data; pages of library code do not count.
"""

import argparse
import multiprocessing
import os
import pickle
import pkgutil
import re
import tempfile
import time
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cases import Task, cases
from peers import ON_A_GPU, PEERS
from training_report import write_report

import widthlab
from widthlab import store
from widthlab.kernels import scope
from widthlab.training import device as devices
from widthlab.training.checkpoint import History
from widthlab.training.record import record

ROUND_SECONDS = 0.25
OWN = {"widthlab": "__main__:Widthlab", "plain autograd": "__main__:Autograd"}


class Widthlab:
    """The steps of the workflow's training job, and the predictions of a loaded operator."""

    def __init__(self, given, device):
        case, dataset = given
        device = devices.prepare(device, torch.get_num_threads())
        trainer = case.trainer(dataset, device)
        self.steps = trainer.steps()
        if case.evaluates:
            self.inputs, history = dataset.u.values[:-1], History(losses={1: 1.0})
            with tempfile.TemporaryDirectory() as folder:
                run = record(trainer, history, {"source": "", "digest": ""})
                store.write(run, Path(folder, "run.nc"), "run")
                self.operator = widthlab.load(Path(folder, "run.nc"))

    def predict(self):
        return self.operator(self.inputs)

    def train(self, steps):
        *_, loss = islice(self.steps, steps)
        float(loss)


class Autograd(Widthlab):
    """The same steps, through the models' plain forward passes and without the kernels."""

    def __init__(self, given, device):
        scope.active = lambda: None
        super().__init__(given, device)


def resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def serve(reference, file, device, threads, evaluates, pipe):
    """Answer each number of steps with the seconds that one took, and None with the peak bytes."""
    torch.set_num_threads(threads)
    contender = pkgutil.resolve_name(reference)
    given = pickle.loads(file.read_bytes())
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its lazy imports are no working memory
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident("VmRSS") - resident("RssFile")
    pipe.send("imported")
    pipe.recv()
    # widthlab's FNO rounds to 10 bits on a GPU, so its peers' products and convolutions may too.
    rounded = device == "cuda" and getattr(given, "model", None) == "fno"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = rounded
    running = contender(given, device)
    pipe.send("built")
    while steps := pipe.recv():
        began = time.perf_counter()
        for _ in range(steps if evaluates else 1):
            running.predict() if evaluates else running.train(steps)
        if device == "cuda":
            torch.cuda.synchronize()
        pipe.send((time.perf_counter() - began) / steps)
    if device == "cpu":
        pipe.send(resident("VmHWM") - resident("RssFile") - before)
    elif "jax" in reference:
        pipe.send(pkgutil.resolve_name("jax").devices()[0].memory_stats()["peak_bytes_in_use"])
    else:
        pipe.send(torch.cuda.max_memory_allocated())


def ask(pipe, question):
    pipe.send(question)
    return pipe.recv()


def measure(case, device, threads, rounds, folder):
    dataset = case.dataset()
    task = Task.of(case, dataset)
    contenders = (
        OWN | PEERS[case.model] | (ON_A_GPU.get(case.model, {}) if device == "cuda" else {})
    )
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, reference in contenders.items():
        file = folder / name
        file.write_bytes(pickle.dumps((case, dataset) if name in OWN else task))
        pipes[name], theirs = context.Pipe()
        arguments = reference, file, device, threads, case.evaluates, theirs
        context.Process(target=serve, args=arguments, daemon=True).start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()

    steps = {}
    for name, pipe in pipes.items():
        ask(pipe, "build")
        ask(pipe, 1)  # compiles, and allocates
        steps[name] = int(np.clip(ROUND_SECONDS / ask(pipe, 1), 1, 500))
        if steps[name] > 1:
            ask(pipe, steps[name])  # JAX compiles again for each length of its loop
    seconds, order = {name: [] for name in pipes}, deque(pipes)
    for _ in range(rounds):
        for name in order:
            seconds[name].append(ask(pipes[name], steps[name]))
        order.rotate()
    for name, pipe in pipes.items():
        low, median, high = 1e3 * np.percentile(seconds[name], [25, 50, 75])
        yield {
            "threads": threads,
            "model": case.model,
            "problem": case.problem + ", evaluation" * case.evaluates,
            "width": case.width,
            "grid": "×".join(map(str, dataset.u.shape[1:])),
            "batch": len(task.inputs) if case.evaluates else task.batch_size,
            "contender": name,
            "ms": median,
            "spread": (high - low) / median,
            "peak_mb": ask(pipe, None) / 1e6,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1 and 2 on the CPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a pattern that a cell's description must hold")
    given = parser.parse_args()
    cores, rows = sorted(os.sched_getaffinity(0)), []
    with tempfile.TemporaryDirectory() as folder:
        for threads in given.threads or ([1, 2] if given.device == "cpu" else [len(cores)]):
            os.sched_setaffinity(0, cores[:threads])
            os.environ["OMP_NUM_THREADS"] = str(threads)
            for case in cases(given.device):
                if re.search(given.only, str(case)):
                    cell = list(measure(case, given.device, threads, given.rounds, Path(folder)))
                    times = (
                        f"{r['contender']} {r['ms']:.3g} ms {r['peak_mb']:.0f} MB" for r in cell
                    )
                    print(case, "; ".join(times), flush=True)
                    rows += cell
    write_report(pd.DataFrame(rows), given.out, given.device)


if __name__ == "__main__":
    main()

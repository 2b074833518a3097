"""The training benchmark's table and plot."""

import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

CELL = ["threads", "model", "problem", "grid", "width", "batch"]
COLOURS = {
    "DeepXDE": "#0072B2",
    "neuraloperator": "#009E73",
    "JAX": "#D55E00",
    "plain autograd": "0.5",
}


def write_report(results, out, device):
    out.mkdir(parents=True, exist_ok=True)
    results.to_csv(out / "training.csv", index=False)
    ours = results[results.contender == "widthlab"]
    peers = results[results.contender != "widthlab"].merge(ours, on=CELL, suffixes=("", "_ours"))
    peers["ratio"] = peers.ms / peers.ms_ours
    text = "\n".join([_setting(device), "", *_means(peers), *_cells(peers), ""])
    (out / "training.md").write_text(text)
    _plot(peers).savefig(out / "training.png", dpi=110)
    print(text)


def _setting(device):
    hardware = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = torch.cuda.get_device_name() if device == "cuda" else hardware and hardware[1]
    packages = ("torch", "deepxde", "neuraloperator", "jax")
    return f"{name}; " + ", ".join(f"{package} {version(package)}" for package in packages) + "."


def _means(peers):
    """Of the training steps."""
    yield "| Threads | Peer | Speed-up, geometric mean | Least | Cells with more memory |"
    yield "|---|---|---|---|---|"
    peers = peers[~peers.problem.str.endswith("evaluation")]
    apart = peers[peers.contender == "JAX"]
    apart = apart.assign(contender="JAX, " + apart.model.str.upper() + " alone")
    for (threads, peer), cells in pd.concat([peers, apart]).groupby(["threads", "contender"]):
        mean, heavier = (
            np.exp(np.log(cells.ratio).mean()),
            (cells.peak_mb_ours > cells.peak_mb).sum(),
        )
        least = cells.ratio.min()
        yield f"| {threads} | {peer} | {mean:.1f}× | {least:.2f}× | {heavier} |"


def _cells(peers):
    for (threads, model), table in peers.groupby(["threads", "model"]):
        names = list(table.contender.unique())
        yield f"\n{model.upper()}, {threads} thread{'s' * (threads > 1)}:\n"
        yield f"| Problem | Grid | Width | Batch | widthlab, ms | {' | '.join(names)} | Peak MB |"
        yield "|---" * (6 + len(names)) + "|"
        for key, cell in table.groupby(CELL[2:], sort=False):
            first = cell.iloc[0]
            times = [f"{first.ms_ours:.3g} ±{first.spread_ours:.0%}"]
            times += [
                f"{row.ms:.4g} ±{row.spread:.0%} (**{row.ratio:.1f}×**)"
                for row in cell.itertuples()
            ]
            memory = " / ".join(f"{mb:.0f}" for mb in [first.peak_mb_ours, *cell.peak_mb])
            yield f"| {' | '.join([*map(str, key), *times, memory])} |"


def _plot(peers):
    figure = Figure(figsize=(14, 7.2), layout="constrained")
    models = peers[peers.model != "own"].groupby("model")
    for axes, (model, table) in zip(
        figure.subplots(1, len(models), squeeze=False)[0], models, strict=True
    ):
        for (peer, threads), cells in table.groupby(["contender", "threads"]):
            labels = [
                f"{c.problem}, grid {c.grid}, m = {c.width}, batch {c.batch}"
                for c in cells.itertuples()
            ]
            style = {
                "color": COLOURS.get(peer, "#CC79A7"),
                "markerfacecolor": None if threads == 1 else "none",
            }
            axes.plot(cells.ratio, labels, "o", label=f"{peer}, threads = {threads}", **style)
        axes.axvline(1, color="0.3", linewidth=1)
        axes.set(xscale="log", xlabel="peer's step time ÷ widthlab's", title=model.upper())
        ticks = [0.5, 1, 2, 4, 8, 16]
        axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
        axes.minorticks_off()
        axes.invert_yaxis()
        axes.grid(color="0.9")
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2)
    return figure

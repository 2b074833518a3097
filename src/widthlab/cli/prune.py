"""`widthlab prune`: the results of earlier settings and code, which a study otherwise keeps."""

import re
from collections.abc import Iterator
from pathlib import Path

from widthlab import store
from widthlab.engine.jobs import Plan
from widthlab.errors import WidthlabError

_FOLDERS = {
    "data/versions": ("data", "data"),
    "runs": ("run", "train"),
    "checkpoints": ("checkpoint", "train"),
    "evaluations": ("evaluation", "evaluate"),
    "baselines": ("baselines", "baselines"),
    "curvature": ("theory", "curvature"),
}
"""What the files of each folder hold, and the rule that makes them."""


def prune(plan: Plan, delete: bool) -> str:
    superseded = sorted({file for file in _superseded(plan) if file.exists()})
    total = f"{len(superseded)} files, {sum(f.stat().st_size for f in superseded) / 1e6:.1f} MB"
    if not delete:
        return "\n".join([*map(str, superseded), f"Superseded: {total}. --delete removes them."])
    for file in superseded:
        file.unlink()
    return f"Deleted {total}."


def _superseded(plan: Plan) -> Iterator[Path]:
    """What is neither planned now, nor behind the last report, nor newer than that.

    The config at hand may lack an overlay, so it alone condemns nothing.
    """
    reported = _reported(plan.folder)
    if not reported:
        return
    kept = {job.fingerprint for jobs in plan.jobs.values() for job in jobs.values()}
    kept |= set(re.findall(r"-([0-9a-f]{12})\.nc\b", " ".join(reported[1])))
    for folder, (contents, rule) in _FOLDERS.items():
        for file in (plan.folder / folder).rglob("*.nc"):
            named = re.search(r"-([0-9a-f]{12})$", file.stem)
            old = named and named[1] not in kept and file.stat().st_mtime <= reported[0]
            if old and _is_stamped(file, contents):
                log = plan.folder / "logs" / rule / file.relative_to(plan.folder / folder)
                yield from (file, log.with_suffix(".log"))
                yield from [file.with_suffix(".json")] * (contents == "checkpoint")


def _reported(folder: Path) -> tuple[float, list[str]] | None:
    """When the last summary or theory table was made, and text that names the files behind it."""
    names = [link.resolve().name for link in folder.glob("data/*.nc")]
    if (summary := folder / "summary.nc").exists():
        with store.opened(summary, "summary") as stored:
            names += [stored.attrs["settings"], *map(str, stored.file.values)]
        return summary.stat().st_mtime, names
    if (sources := folder / "theory_sources.csv").exists():
        return sources.stat().st_mtime, [*names, *store.read_csv(sources).file]
    return None


def _is_stamped(file: Path, contents: str) -> bool:
    try:
        with store.opened(file, contents):
            return True
    except (WidthlabError, ValueError):
        return False

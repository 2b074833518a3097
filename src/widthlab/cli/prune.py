"""`widthlab prune`: the results of earlier settings and code, which a study otherwise keeps."""

import re

from widthlab.engine.jobs import Plan

_FINGERPRINTED = re.compile(r"-([0-9a-f]{12})\.(?:nc|lock|log|fetched)$")


def prune(plan: Plan, delete: bool) -> str:
    current = {job.fingerprint for jobs in plan.jobs.values() for job in jobs.values()}
    superseded = [
        file
        for file in sorted(plan.folder.rglob("*"))
        if (match := _FINGERPRINTED.search(file.name)) and match[1] not in current
    ]
    total = f"{len(superseded)} files, {sum(f.stat().st_size for f in superseded) / 1e6:.1f} MB"
    if not delete:
        return "\n".join([*map(str, superseded), f"Superseded: {total}. --delete removes them."])
    for file in superseded:
        file.unlink()
    return f"Deleted {total}."

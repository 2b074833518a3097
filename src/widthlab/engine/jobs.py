"""Planned jobs. An expensive result has its fingerprint in its name, so it is stale exactly when
no file of that name exists, and a changed setting never overwrites it."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from pydantic import BaseModel, Field

from widthlab import store
from widthlab.cache import LOCAL
from widthlab.engine.fingerprint import code_digest, digest
from widthlab.paths import ROOT


class Job(BaseModel):
    code: tuple[str, ...] = ()
    """The modules that it runs; their imports are followed."""
    settings: dict[str, Any] = {}
    inputs: dict[str, Path | list[Path]] = {}
    context: dict[str, Any] = {}
    """What it needs to know that does not change its result."""
    identity: Any = Field(None, exclude=True)
    """What counts in place of `settings`, where they say more than decides the result."""
    resources: dict[str, int] = {"mem_mb": 4000, "runtime": 20}

    # A plan fills in the rest.
    fingerprint: str = ""
    code_digest: str = ""
    outputs: list[Path] = []
    done: Path = Path()
    """The file whose presence shows that the job has run."""
    log: Path = Path()

    def input(self, name: str) -> Any:
        return self.inputs[name]

    def save(self, dataset: xr.Dataset, contents: str) -> None:
        """Store the job's first output, with what it was made from."""
        settings = json.dumps(self.settings, sort_keys=True, ensure_ascii=False)
        stamp = {"fingerprint": self.fingerprint, "settings": settings}
        store.write(dataset.assign_attrs(stamp), self.outputs[0], contents)


class Plan(BaseModel):
    """Every job of one study, by rule and by the `name` wildcard of that rule.

    Rules stand in an order in which they can run.
    """

    study: str
    folder: Path
    jobs: dict[str, dict[str, Job]] = {}
    failed: set[str] = set()
    """The jobs to do without, by name."""
    format_version: int = store.FORMAT_VERSION

    def of_rule(self, rule: str) -> dict[str, Job]:
        return self.jobs.get(rule, {})

    def targets(self) -> list[Path]:
        """Snakemake leaves a missing input of an existing output alone, so all are named."""
        jobs = [job for rule in self.jobs if rule != "download" for job in self.jobs[rule].values()]
        return list(dict.fromkeys(path for job in jobs for path in (*job.outputs, job.done)))

    def has_failed(self, job: Job) -> bool:
        return any(job.done.as_posix().endswith(f"/{name}.nc") for name in self.failed)

    def add(self, rule: str, folder: str, stem: str, job: Job, suffix: str = ".nc") -> Path:
        """Plan a job that writes `<folder>/<stem>-<fingerprint><suffix>`, and return that path."""
        name = f"{stem}-{_fingerprint(job)}"
        output = self.folder / folder / f"{name}{suffix}"
        return self._enter(rule, name, job, [output], output)

    def publish(self, rule: str, name: str, job: Job, *outputs: str) -> Path:
        """Plan a job whose outputs have fixed names, and return its stamp.

        The stamp is an empty input named by the fingerprint, and making it removes its
        predecessor. A later job that reads the outputs lists the stamp among its own inputs.
        """
        stamp = self.folder / ".stamps" / rule / name / _fingerprint(job)
        return self._enter(rule, name, job, [self.folder / output for output in outputs], stamp)

    def save(self) -> Path:
        """Write the file from which jobs, here or on a cluster, learn what to do."""
        text = self.model_dump_json()
        path = (LOCAL / "plans" / f"{digest(text)}.json").absolute()
        if not path.exists():
            store.write_text(text, path)
        return path

    def _enter(self, rule: str, name: str, job: Job, outputs: list[Path], done: Path) -> Path:
        job.code_digest, job.outputs, job.done = code_digest(*job.code), outputs, done
        job.log = self.folder / "logs" / (f"{rule}.log" if name == rule else f"{rule}/{name}.log")
        self.jobs.setdefault(rule, {})[name] = job
        return done


def command(
    plan: Path, rule: str, name: str, python: Sequence[str] = (sys.executable,)
) -> list[str]:
    """What runs one job of a saved plan."""
    return [*python, str(ROOT / "workflow" / "scripts" / f"{rule}.py"), str(plan), rule, name]


def _fingerprint(job: Job) -> str:
    # The inputs' names hold their own fingerprints.
    groups = (paths if isinstance(paths, list) else [paths] for paths in job.inputs.values())
    inputs = [path.name for paths in groups for path in paths]
    job.fingerprint = digest(job.identity or job.settings, code_digest(*job.code), inputs)
    return job.fingerprint

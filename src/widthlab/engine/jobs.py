"""Planned jobs. An expensive result has its fingerprint in its name, so it is stale exactly when
no file of that name exists, and a changed setting never overwrites it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from widthlab.data.layout import Sizes
from widthlab.engine.fingerprint import code_digest, digest


@dataclass(frozen=True)
class Job:
    code: tuple[str, ...]
    """The modules that it runs; their imports are followed."""
    settings: dict[str, Any]
    inputs: tuple[Path, ...] = ()
    context: dict[str, Any] = field(default_factory=dict)
    """What it needs to know that does not change its result."""
    files: dict[str, str] = field(default_factory=dict)
    """The user's files that it reads, with their hashes."""
    identity: Any = None
    """What counts in place of `settings`, where they say more than decides the result."""
    resources: dict[str, int] = field(default_factory=lambda: {"mem_mb": 4000, "runtime": 20})

    @property
    def fingerprint(self) -> str:
        # The inputs' names hold their own fingerprints.
        inputs = [path.name for path in self.inputs]
        return digest(self.identity or self.settings, code_digest(*self.code), inputs)

    @property
    def order(self) -> str:
        """The argument that `widthlab.engine.running.current_job` reads."""
        order = {name: getattr(self, name) for name in ("code", "settings", "context", "files")}
        order |= {"fingerprint": self.fingerprint, "code_digest": code_digest(*self.code)}
        return json.dumps(order, default=str)


@dataclass
class Plan:
    """Every job of one study, by rule and by the `name` wildcard of that rule."""

    study: str
    folder: Path
    jobs: dict[str, dict[str, Job]] = field(default_factory=lambda: defaultdict(dict))
    published: list[Path] = field(default_factory=list)
    outputs: dict[tuple[str, str], Path] = field(default_factory=dict)
    """By rule and name, the file whose presence shows that a job is done."""
    sizes: dict[str, Sizes] = field(default_factory=dict)

    @property
    def targets(self) -> list[Path]:
        """Snakemake leaves a missing input of an existing output alone, so all are named."""
        kept = [path for (rule, _), path in self.outputs.items() if rule != "download"]
        return self.published + kept

    def add(self, rule: str, folder: str, stem: str, job: Job, suffix: str = ".nc") -> Path:
        """Plan a job that writes `<folder>/<stem>-<fingerprint><suffix>`, and return that path."""
        name = f"{stem}-{job.fingerprint}"
        self.jobs[rule][name] = job
        self.outputs[rule, name] = self.folder / folder / f"{name}{suffix}"
        return self.outputs[rule, name]

    def publish(self, rule: str, name: str, job: Job, *outputs: str) -> Path:
        """Plan a job whose outputs have fixed names, and return its stamp.

        The stamp is an empty input named by the fingerprint, and making it removes its
        predecessor. A later job that reads the outputs lists the stamp among its own inputs.
        """
        self.jobs[rule][name] = job
        self.published += [self.folder / output for output in outputs]
        self.outputs[rule, name] = self.stamp(rule, name)
        return self.outputs[rule, name]

    def stamp(self, rule: str, name: str) -> Path:
        return self.folder / ".stamps" / rule / name / self.jobs[rule][name].fingerprint

"""What a workflow script is handed, and how it ends."""

import argparse
import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from widthlab import store
from widthlab.engine.fingerprint import code_digest, file_digest
from widthlab.errors import WidthlabError


@dataclass(frozen=True)
class RunningJob:
    settings: dict[str, Any]
    context: dict[str, Any]
    """What the job needs to know that does not change its result."""
    fingerprint: str
    inputs: list[Path]
    outputs: list[Path]

    def save(self, dataset: xr.Dataset, kind: str) -> None:
        """Store the job's first output, with what it was made from."""
        settings = json.dumps(self.settings, sort_keys=True, ensure_ascii=False)
        stamped = dataset.assign_attrs(fingerprint=self.fingerprint, settings=settings)
        store.write(stamped, self.outputs[0], kind)


@contextmanager
def current_job() -> Iterator[RunningJob]:
    """Read the command line. What the block prints goes to the log, and errors to stderr too."""
    parser = argparse.ArgumentParser()
    parser.add_argument("order", type=json.loads)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--inputs", type=Path, nargs="*")
    parser.add_argument("--outputs", type=Path, nargs="*")
    given = parser.parse_args()
    order = given.order
    with given.log.open("a", buffering=1, encoding="utf-8") as log, redirect_stdout(log):
        try:
            _refuse_edits(order)
            yield RunningJob(
                order["settings"],
                order["context"],
                order["fingerprint"],
                given.inputs,
                given.outputs,
            )
        except WidthlabError as error:
            print(error, file=sys.stderr)
            print(error)
            sys.exit(1)
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception:
            traceback.print_exc(file=log)
            raise


def _refuse_edits(order: dict[str, Any]) -> None:
    """An edit since planning would file a new result under the old fingerprint."""
    changed = [name for name, known in order["files"].items() if file_digest(Path(name)) != known]
    if code_digest(*order["code"]) != order["code_digest"]:
        changed.append("This job's code")
    if changed:
        raise WidthlabError(f"{changed[0]} changed after the study started. Run the command again.")

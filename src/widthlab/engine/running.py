"""What a workflow script is handed, and how it ends."""

import gc
import json
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from widthlab.engine.fingerprint import code_digest
from widthlab.engine.jobs import Job
from widthlab.errors import WidthlabError

_NO_MEMORY = re.compile(r"out of memory|allocate memory|ALLOC_FAILED", re.IGNORECASE)


@contextmanager
def current_job() -> Iterator[Job]:
    """The job that the command line names. What it prints goes to its log, errors to stderr too."""
    gc.freeze()  # what was imported lives to the end, and searching it would slow the exit
    gc.enable()
    plan, rule, name = sys.argv[1:]
    job = Job(**json.loads(Path(plan).read_bytes())["jobs"][rule][name])
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with job.log.open("a", buffering=1, encoding="utf-8") as log, redirect_stdout(log):
        try:
            if code_digest(*job.code) != job.code_digest:  # it would be filed under the old one
                raise WidthlabError(
                    "This job's code changed after the study started. Run the command again."
                )
            yield job
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            if not isinstance(error, WidthlabError):
                traceback.print_exc(file=log)
            print(cause := _cause(error))
            sys.exit(f"widthlab: {rule} {name}: {cause} Its log is {job.log}")


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return (
            "It ran out of memory. Use a smaller width, batch_size or data set, fewer --cores, or "
            "on a cluster a larger mem_mb."
        )
    return str(error) if isinstance(error, WidthlabError) else f"It failed with {error!r}."

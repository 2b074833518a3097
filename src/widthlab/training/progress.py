"""How far a run is: a bar in a terminal, plain lines in the log, and a file for other processes."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Literal, NoReturn

from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from widthlab import store
from widthlab.engine import locks
from widthlab.errors import WidthlabError
from widthlab.training.settings import Run

_REPORT_SECONDS = 5


class State(BaseModel):
    """Of a run that has no result."""

    state: Literal["waiting", "running", "paused", "failed"] = "waiting"
    step: int = 0
    loss: str = ""
    left: str = ""
    format_version: int = store.FORMAT_VERSION


def state_of(checkpoint: Path) -> State:
    """A run that says it is running, and whose job is gone, has failed."""
    try:
        reported = State.model_validate_json(checkpoint.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return State()
    if reported.state == "running" and not locks.is_held(checkpoint.with_suffix(".lock")):
        return reported.model_copy(update={"state": "failed", "left": ""})
    return reported


def announce(message: str) -> None:
    """Write to the job's log and to the terminal."""
    print(message)
    print(message, file=sys.stderr)


class Progress:
    def __init__(self, run: Run, checkpoint: Path, bar: tqdm | None) -> None:
        self.run, self.file, self.bar = run, checkpoint.with_suffix(".json"), bar
        self.stop_requested = False
        self._first: tuple[int, float] | None = None
        self._due = 0.0
        self._publish(State(state="running"))

    def show(self, step: int, loss: float) -> None:
        """Call it after each step, with the latest logged loss."""
        steps = self.run.training.steps
        if self.bar is not None:
            self.bar.set_postfix_str(f"loss {loss:.2e}", refresh=False)
            self.bar.update(step - self.bar.n)
        if (now := time.monotonic()) < self._due and step < steps:
            return
        # The first step includes the warm-up, so the time left is judged from later ones.
        self._due = now + (_REPORT_SECONDS if self._first else 1)
        first, began = self._first = self._first or (step, now)
        pace = (now - began) / max(step - first, 1)
        left = (
            str(timedelta(seconds=round(pace * (steps - step)))) if pace or step == steps else "?"
        )
        self._publish(State(state="running", step=step, loss=f"{loss:.2e}", left=left))
        print(f"step {step}/{steps}  loss {loss:.3e}  left {left}")

    def pause(self, step: int, loss: float) -> NoReturn:
        self._publish(State(state="paused", step=step, loss=f"{loss:.2e}"))
        raise WidthlabError(
            f"{self.run.label} stopped at step {step}; the same command resumes it."
        )

    def _publish(self, state: State) -> None:
        store.write_text(state.model_dump_json(), self.file)


@contextmanager
def sole_worker(run: Run, checkpoint: Path, gpus: dict[str, str]) -> Iterator[Progress]:
    """Be the only job on this run and on its GPU, and stop between two steps on a signal."""
    with ExitStack() as stack:
        # A job that outlived a killed Snakemake may still be at work: wait, then use its result.
        stack.enter_context(locks.first_free([checkpoint.with_suffix(".lock")]))
        stack.enter_context(locks.own_gpu(gpus))
        bar = None
        if sys.stderr.isatty():
            row = stack.enter_context(locks.terminal_row())
            bar = tqdm(
                desc=run.label, total=run.training.steps, position=row, leave=False, unit="step"
            )
            stack.enter_context(bar)
        progress = Progress(run, checkpoint, bar)
        for number in (signal.SIGTERM, signal.SIGINT):
            before = signal.signal(number, lambda *_: setattr(progress, "stop_requested", True))
            stack.callback(signal.signal, number, before)
        yield progress

"""How far a run is: a bar in a terminal, plain lines in the log, and their reader."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from tqdm import tqdm

from widthlab.engine.locks import claim

_LINE_SECONDS = 5
_LINE = re.compile(r"^step (\d+)/\d+  loss (\S+)  left (.+)$", re.MULTILINE)


def announce(message: str) -> None:
    """Write to the job's log and to the terminal."""
    print(message)
    print(message, file=sys.stderr)


@contextmanager
def progress(label: str, start: int, steps: int) -> Iterator[Callable[[int, float], None]]:
    """Yield the function to call with each step's number and the latest logged loss."""
    began, due = time.monotonic(), 0.0
    with ExitStack() as stack:
        bar = None
        if sys.stderr.isatty():
            row = int(stack.enter_context(claim("terminal-row", map(str, range(1024)))))
            bar = tqdm(
                desc=label, initial=start, total=steps, position=row, leave=False, unit="step"
            )
            stack.enter_context(bar)

        def report(step: int, loss: float) -> None:
            nonlocal due
            if bar is not None:
                bar.set_postfix_str(f"loss {loss:.2e}", refresh=False)
                bar.update()
            if (now := time.monotonic()) >= due or step == steps:
                left = timedelta(seconds=round((now - began) / (step - start) * (steps - step)))
                print(f"step {step}/{steps}  loss {loss:.3e}  left {left}")
                # The first step includes the warm-up, so its estimate is soon replaced.
                due = now + (_LINE_SECONDS if due else 1)

        yield report


def last_reported(log: Path) -> tuple[int, float, str] | None:
    """The step, the loss and the time left on a log's last progress line."""
    lines = _LINE.findall(log.read_text(encoding="utf-8")) if log.exists() else []
    return (int(lines[-1][0]), float(lines[-1][1]), lines[-1][2]) if lines else None

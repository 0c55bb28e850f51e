"""Standard output and error. Progress is a bar on a terminal, and a line now and then in a log."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TextIO

from tellapart.core.errors import OutputError, visible
from tellapart.core.progress import Advance

SECONDS_BETWEEN_LOG_LINES = 30
PIPE_CLOSED = 141  # the exit code of a program that SIGPIPE ends


def say(message: str) -> None:
    # In one write, or the lines of several processes would run into each other.
    print(visible(message, keep="\n") + "\n", end="", file=sys.stderr, flush=True)


class StandardOutput(io.TextIOBase):
    """Shows control characters as text, and lets no failed write pass."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(visible(text, keep="\n\t"))
            self._stream.flush()
        except OSError as error:
            # Or else Python would try what is left once more at its exit, and complain.
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if isinstance(error, BrokenPipeError):
                sys.exit(PIPE_CLOSED)
            raise OutputError(f"Cannot write to standard output: {error.strerror}.") from error
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()


class Terminal:
    def __init__(self) -> None:
        self._bar_is_showing = False

    def note(self, message: str) -> None:
        say(message)

    def task(self, title: str, total: int, done: int) -> AbstractContextManager[Advance]:
        # A task inside another, such as validation during training, gets no second bar.
        if sys.stderr.isatty() and not self._bar_is_showing:
            return self._bar(title, total, done)
        return self._log_lines(title, total, done)

    @contextmanager
    def _bar(self, title: str, total: int, done: int) -> Iterator[Advance]:
        from rich import progress as rich
        from rich.console import Console

        bar = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            rich.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=3600,  # rich's half minute is shorter than a lot of captions
            redirect_stdout=False,
        )
        task = bar.add_task(visible(title), total=total, completed=done)
        bar.advance(task, 0)  # it estimates from the second advance on
        self._bar_is_showing = True
        try:
            with bar:
                yield lambda amount: bar.advance(task, amount)
        finally:
            self._bar_is_showing = False

    @contextmanager
    def _log_lines(self, title: str, total: int, done: int) -> Iterator[Advance]:
        started = last_line = time.monotonic()
        done_at_start = done

        def advance(amount: int) -> None:
            nonlocal done, last_line
            done += amount
            now = time.monotonic()
            # The first units also pay for start-up, and would give a wild estimate.
            can_estimate = done - done_at_start >= max(1, min(total // 100, 100))
            if now - last_line >= SECONDS_BETWEEN_LOG_LINES and can_estimate:
                last_line = now
                left = (now - started) * (total - done) / (done - done_at_start)
                self.note(f"{title}: {done:,} of {total:,}, {timedelta(seconds=round(left))} left")

        yield advance

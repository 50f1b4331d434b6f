"""A run's terminal, which may go away, and the signals that ask it to stop."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO, cast

from rich import progress
from rich.console import Console

_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGXCPU", "SIGUSR1", "SIGUSR2", "SIGBREAK")  # Batch systems send most.
_NOHUP = ("SIGHUP", signal.SIG_IGN)


class _Stderr(io.TextIOBase):
    """Goes quiet once the window is closed or the pipe is broken, since the results matter more."""

    encoding = sys.stderr.encoding

    def __init__(self) -> None:
        self._stream = sys.stderr  # While a bar is shown, Rich points `sys.stderr` back at us.

    def write(self, text: str) -> int:
        try:
            print(text, end="", file=self._stream, flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()


def open_console() -> Console:
    return Console(file=cast(TextIO, _Stderr()), markup=False, emoji=False, highlight=False, soft_wrap=True)


def progress_bar(console: Console) -> progress.Progress:
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "frames",
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    return progress.Progress(*columns, console=console, refresh_per_second=4)


@contextmanager
def caught_signals() -> Iterator[list[int]]:
    """Notes them for the loop to see, so that none lands in the middle of a write. `nohup` keeps its effect."""
    caught: list[int] = []
    numbers = [n for n in signal.Signals if n.name in _STOPPING and (n.name, signal.getsignal(n)) != _NOHUP]
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

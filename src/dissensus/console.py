"""Print messages, tables and progress bars to a terminal, a log file or a notebook."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from dissensus.progress import Advance, Listener

SECONDS_BETWEEN_LOG_LINES = 30


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output and keep working, as when the output is piped to `head`."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# Markup and emoji codes are off because messages quote users' text.
_out = _Console(markup=False, emoji=False, highlight=False, force_jupyter=False)
_err = _Console(markup=False, emoji=False, highlight=False, stderr=True)
_CONTROL = dict.fromkeys({*range(32), *range(127, 160)} - {ord("\n")}, " ")
_one_bar = threading.Lock()


class Screen(Listener):
    """The listener that prints everything."""

    shows_steps = True

    def say(self, message: str) -> None:
        say(message)

    def warn(self, message: str, label: str = "warning") -> None:
        warn(message, label)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table(header, rows)

    @contextmanager
    def steps(self, label: str, total: int) -> Iterator[Advance]:
        """Show a progress bar or, in a log file, an occasional line. Nested work shows none."""
        if not _one_bar.acquire(blocking=False):
            yield lambda amount: None
            return
        try:
            live = _err.is_terminal or _err.is_jupyter
            with _bar(label, total) if live else nullcontext(_log_lines(label, total)) as advance:
                yield advance
        finally:
            _one_bar.release()


def say(message: str) -> None:
    _out.print(message.translate(_CONTROL), soft_wrap=True)


def warn(message: str, label: str = "warning") -> None:
    _err.print(f"{label}: {message}".translate(_CONTROL), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    shown = Table(*(Column(name, overflow="fold") for name in header), box=SIMPLE_HEAD)
    shown.collapse_padding, shown.pad_edge = True, False
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        shown.add_row(*(cell.translate(_CONTROL) for cell in cells))
    if title:
        say(title)
    if not _out.is_terminal:  # a log file or a pipe, for which rich assumes 80 columns
        _out.width = 160
    _out.print(shown)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Advance]:
    columns = (
        TextColumn("{task.description} {task.percentage:3.0f}%", markup=False),
        BarColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("left"),
    )
    with Progress(*columns, console=_err, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def _log_lines(label: str, total: int) -> Advance:
    started = shown = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, shown
        done += amount
        now = time.monotonic()
        if done and now - shown >= SECONDS_BETWEEN_LOG_LINES:
            shown = now
            left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
            _err.print(f"{label} {done / total:.0%}, {left} left", soft_wrap=True)

    return advance

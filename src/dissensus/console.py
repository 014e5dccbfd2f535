"""Print messages, tables and progress bars to a terminal, a log file or a notebook."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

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
def steps(label: str, total: int) -> Iterator[Advance]:
    """Show a progress bar or, in a log file, an occasional line. Nested work shows neither."""
    is_live, logged_at = _err.is_terminal or _err.is_jupyter, time.monotonic()
    title = TextColumn("{task.description} {task.percentage:3.0f}%", markup=False)
    columns = title, *([BarColumn()] if is_live else []), TimeRemainingColumn(compact=True)
    bar = Progress(*columns, "left", console=_err, transient=True, refresh_per_second=2)

    def advance(amount: int) -> None:
        nonlocal logged_at
        bar.advance(task, amount)
        if not is_live and time.monotonic() - logged_at >= SECONDS_BETWEEN_LOG_LINES:
            logged_at = time.monotonic()
            _err.print(bar.get_renderable())

    if not _one_bar.acquire(blocking=False):
        yield lambda amount: None
        return
    try:
        with bar if is_live else nullcontext():
            task = bar.add_task(label, total=total)
            yield advance
    finally:
        _one_bar.release()


SCREEN = Listener(say, warn, table, steps)

"""Report messages and progress from library code, which never prints.

`say`, `warn` and `steps` go to the listener that `reporting_to` has set.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from dissensus.errors import DissensusWarning

Advance = Callable[[int], None]


def _discard(*arguments: object) -> None:
    pass


def no_steps(label: str, total: int) -> AbstractContextManager[Advance]:
    """Return a context like that of `steps`, which shows nothing."""
    return nullcontext(_discard)


def _issue_python_warning(message: str, label: str = "warning") -> None:
    warnings.warn(message, DissensusWarning, stacklevel=4)


class Listener(NamedTuple):
    """The functions that receive each kind of report. By default, they discard it."""

    say: Callable[[str], None] = _discard
    warn: Callable[..., None] = _discard  # takes a message, and optionally a label such as "error"
    table: Callable[..., None] = _discard  # takes a header and rows
    steps: Callable[[str, int], AbstractContextManager[Advance]] = no_steps

    @property
    def shows_steps(self) -> bool:
        return self.steps is not no_steps


_listener: ContextVar[Listener] = ContextVar("listener")


def listener() -> Listener:
    """Return the current listener. Outside a command, it only issues Python warnings."""
    return _listener.get(Listener(warn=_issue_python_warning))


@contextmanager
def reporting_to(chosen: Listener) -> Iterator[None]:
    """Send the block's messages and progress to the chosen listener."""
    token = _listener.set(chosen)
    try:
        yield
    finally:
        _listener.reset(token)


def say(message: str) -> None:
    listener().say(message)


def warn(message: str) -> None:
    listener().warn(message)


def steps(label: str, total: int) -> AbstractContextManager[Advance]:
    """Show the progress of long work. The context yields a function that advances it."""
    return listener().steps(label, total)


def counted(count: int, plural: str) -> str:
    """Format a count with its noun: `counted(1, "single_vote_items")` is "1 single vote item"."""
    name = plural.replace("_", " ")
    return f"{count:,} {name.removesuffix('s') if count == 1 else name}"

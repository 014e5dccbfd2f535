"""Report messages and progress from library code, which never prints.

`say`, `warn` and `steps` go to the listener that `reporting_to` has set.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from dissensus.errors import DissensusWarning

Advance = Callable[[int], None]


class Listener:
    """A listener that discards everything. Subclasses override what they want to show."""

    shows_steps = False

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str, label: str = "warning") -> None:
        pass

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        pass

    def steps(self, label: str, total: int) -> AbstractContextManager[Advance]:
        return nullcontext(lambda amount: None)


class PythonWarnings(Listener):
    """The default listener outside a command. It issues warnings through Python's `warnings`."""

    def warn(self, message: str, label: str = "warning") -> None:
        warnings.warn(message, DissensusWarning, stacklevel=4)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listener() -> Listener:
    return _listener.get() or PythonWarnings()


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


class WithoutSteps(Listener):
    """A listener that forwards messages and warnings to another, but hides progress bars."""

    def __init__(self, other: Listener) -> None:
        self.other = other

    def say(self, message: str) -> None:
        self.other.say(message)

    def warn(self, message: str, label: str = "warning") -> None:
        self.other.warn(message, label)


def counted(count: int, plural: str) -> str:
    """Format a count with its noun: `counted(1, "single_vote_items")` is "1 single vote item"."""
    name = plural.replace("_", " ")
    return f"{count:,} {name.removesuffix('s') if count == 1 else name}"

"""Exceptions for problems that a user can fix, and helpers that write their messages."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class DissensusError(Exception):
    """A problem with the input or the configuration. The message says how to fix it."""


class Question(DissensusError):
    """A file is ambiguous. `readings` maps each interpretation to the keys that select it."""

    def __init__(self, finding: str, readings: dict[str, list[str]], advice: str = "") -> None:
        super().__init__(finding, readings, advice)
        self.finding, self.readings, self.advice = finding, readings, advice

    def __str__(self) -> str:
        lines = (
            f"  {number}. {words}: {' '.join(keys)}"
            for number, (words, keys) in enumerate(self.readings.items(), start=1)
        )
        opening = f"{self.finding} Add the keys at the end of the right line."
        return "\n".join([opening, *lines, self.advice]).strip()


class UnmatchedKey(DissensusError):
    """The data does not fit a `data.*` key. `value` is the pattern or label that has no match."""

    def __init__(self, message: str, key: str = "", value: str = "", place: str = "") -> None:
        super().__init__(message)
        self.key, self.value, self.place = key, value, place


class Damaged(DissensusError):
    """A file that we wrote is missing, or has changed."""

    def __init__(self, path: object, state: str = "is damaged") -> None:
        super().__init__(path, state)
        self.finding = f"{path} {state}"

    def __str__(self) -> str:
        return f"{self.finding}. Copy it again, or repeat the command that made it."


class DissensusWarning(UserWarning):
    """A warning that a result may be less reliable than it looks."""


def unknown(what: str, name: object, valid: Iterable[str]) -> DissensusError:
    """Return the error for a misspelt name, which suggests the nearest valid one."""
    names = sorted(valid)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return DissensusError(f'There is no {what} "{name}".{hint}{choices}')


def require(module: str, extra: str, purpose: str) -> None:
    """Raise an error that says what to install, unless an optional dependency is present."""
    if find_spec(module) is None:
        raise DissensusError(
            f'{purpose} needs {module}. In the checkout, run: pip install ".[{extra}]"'
        )


@contextmanager
def if_the_gpu_is_full(fix: str) -> Iterator[None]:
    """Turn any out-of-memory error into a `DissensusError` whose message ends in `fix`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DissensusError) or "out of memory" not in str(error):
            raise
        traceback.clear_frames(error.__traceback__)  # or a notebook would hold on to the tensors
        raise DissensusError(f"The GPU ran out of memory. {fix}") from None

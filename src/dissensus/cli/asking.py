"""Letting a user at a terminal answer a question about a file by typing a number."""

import shlex
import sys
from collections.abc import Callable, Sequence

from dissensus import console
from dissensus.errors import DissensusError, Question


def with_answers(command: Callable[[list[str]], object], arguments: Sequence[str]) -> None:
    """Run a command. If it asks a question, rerun it with the keys that the user picks."""
    try:
        command(list(arguments))
    except Question as question:
        if not _is_at_a_terminal():
            raise
        console.warn(str(question), label="question")
        answers = {str(n): keys for n, keys in enumerate(question.readings.values(), start=1)}
        print("Or type its number here: ", end="", file=sys.stderr, flush=True)
        keys = answers.get(sys.stdin.readline().strip(" .\r\n"))
        if keys is None:
            raise DissensusError("No reading was picked, so nothing was done.") from None
        console.warn(" ".join(keys), label="next time, add")
        picked = shlex.split(" ".join(keys))
        with_answers(command, [*arguments, *picked])


def _is_at_a_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()

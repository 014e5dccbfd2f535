"""Parse FILE and KEY=VALUE arguments, and ask at a terminal for keys that a file needs."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from dissensus import console
from dissensus.errors import DissensusError, Question

_KEY = re.compile(r"[+~]*[\w.]+=|~[\w.]+$")


def keywords(settings: list[str]) -> dict[str, Any]:
    """Parse KEY=VALUE arguments into the keywords of a public function."""
    from dissensus.config.arguments import parse_arguments

    parsed = parse_arguments(settings)
    for argument in parsed.launching:
        raise DissensusError(f"{argument} is for train -m, and has no effect here. Leave it out.")
    return parsed.jobs[0]


def files_and_keywords(
    arguments: list[str], reserved: Iterable[str] = ()
) -> tuple[list[Path], dict[str, Any]]:
    """Separate files from KEY=VALUE arguments. The `reserved` names are refused as keys."""
    settings = [text for text in arguments if _KEY.match(text) and not os.path.lexists(text)]
    keys = keywords(settings)
    for name in keys.keys() & {*reserved, "votes", "quiet"}:
        raise DissensusError(f"{name} is not a key. Options are written like --out X; see --help.")
    return [Path(text) for text in arguments if text not in settings], keys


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

"""Parse the FILE and KEY=VALUE arguments of the commands that do not train."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError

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

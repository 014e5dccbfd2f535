"""The arguments that several commands share."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dissensus.errors import DissensusError

_KEY = re.compile(r"[+~]*[\w.]+=|~[\w.]+$")

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Texts = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...", help="Tables, exports, a folder of them, or .txt with a text a line."
    ),
]
TextColumn = Annotated[
    list[str] | None,
    Option(help="The column of texts, if it is not found. Repeat it for each field of a pair."),
]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1 or mps; auto takes a GPU that works.")]


def keywords(settings: list[str] | None) -> dict[str, Any]:
    """Parse KEY=VALUE arguments into the keywords of a public function."""
    from dissensus.config.arguments import parse_arguments

    parsed = parse_arguments(settings or [])
    for argument in parsed.launching:
        raise DissensusError(f"{argument} is for train -m, and has no effect here. Leave it out.")
    return parsed.jobs[0]


def files_and_keywords(arguments: list[str]) -> tuple[list[Path], dict[str, Any]]:
    """Separate files from KEY=VALUE arguments. An existing file's name may look like the latter."""
    settings = [text for text in arguments if _KEY.match(text) and not os.path.lexists(text)]
    return [Path(text) for text in arguments if text not in settings], keywords(settings)

"""`dissensus evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dissensus
from dissensus.cli.parameters import Device, RunFolder, files_and_keywords
from dissensus.errors import DissensusError


def evaluate(
    run: RunFolder,
    arguments: Annotated[
        list[str],
        Argument(
            metavar="FILE... [KEY=VALUE]...",
            help="Labelled files, or a folder of them; then keys such as data.question=NAME.",
        ),
    ],
    out: Annotated[Path, Option(help="The new run's folder.")],
    device: Device = "auto",
) -> None:
    """Score a trained run, or an export, on other labelled data, and write a run."""
    files, keys = files_and_keywords(arguments)
    for key in keys.keys() & {"run", "votes", "out", "device", "quiet"}:
        raise DissensusError(f"evaluate has no key {key}. See dissensus evaluate --help.")
    votes = files[0] if len(files) == 1 else files or None
    dissensus.evaluate(run, votes, out=out, device=device, **keys)

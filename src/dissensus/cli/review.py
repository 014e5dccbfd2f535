"""The `review` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus.cli.parameters import files_and_keywords
from dissensus.errors import DissensusError


def review(
    arguments: Annotated[
        list[str], Argument(metavar="FILE... [KEY=VALUE]...", help="One or more exports of votes.")
    ],
    out: Annotated[Path, Option(help="The folder to write.")],
    budget: Annotated[int | None, Option(help="The maximum number of votes to order.")] = None,
    panel: Annotated[int | None, Option(help="The maximum number of votes per item.")] = None,
    decisions: Annotated[Path | None, Option(help="Your own final labels: id and label.")] = None,
    team: Annotated[str | None, Option(metavar="A,B,C", help="Who can cast the votes.")] = None,
    epsilon: Annotated[float, Option(help="The margin in the alternative annotator test.")] = 0.1,
) -> None:
    """Infer final labels, rate the annotators, and choose the items for the next votes."""
    options: dict[str, Any] = {"budget": budget, "panel": panel, "decisions": decisions}
    options |= {"team": team, "epsilon": epsilon, "out": out}
    files, keys = files_and_keywords(arguments, reserved=options)
    if not files:
        raise DissensusError("Name an export of votes: dissensus review FILE --out FOLDER.")
    dissensus.review(files if len(files) > 1 else files[0], **options, **keys)

"""`dissensus review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus.cli.parameters import files_and_keywords
from dissensus.errors import DissensusError


def review(
    arguments: Annotated[
        list[str],
        Argument(metavar="FILE... [KEY=VALUE...]", help="One export of votes, or several."),
    ],
    out: Annotated[Path, Option(help="The folder to write to.")],
    budget: Annotated[
        int | None, Option(help="The votes to buy next. By default, all that are worth buying.")
    ] = None,
    panel: Annotated[
        int | None, Option(help="The most votes for an item: 5, or as many as most items have.")
    ] = None,
    decisions: Annotated[
        Path | None, Option(help="A table of id and label: your final labels for those items.")
    ] = None,
    team: Annotated[
        str | None, Option(metavar="A,B,C", help="Who can take the next votes.")
    ] = None,
    epsilon: Annotated[
        float, Option(help="The margin that a model is given in the alternative annotator test.")
    ] = 0.1,
) -> None:
    """Give final labels, tell whom to trust, and choose the items for the next votes."""
    files, keys = files_and_keywords(arguments)
    if not files:
        raise DissensusError("Name an export of votes: dissensus review FILE --out FOLDER.")
    options: dict[str, Any] = {
        "budget": budget,
        "panel": panel,
        "decisions": decisions,
        "team": team,
        "epsilon": epsilon,
        "out": out,
    }
    for name in keys.keys() & options.keys():
        raise DissensusError(f"Write --{name} {keys[name]}, not {name}={keys[name]}.")
    votes = files if len(files) > 1 else files[0]
    dissensus.review(votes, **(options | keys))

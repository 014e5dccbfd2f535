"""`dissensus review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus.cli.parameters import keywords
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
        Path | None, Option(help="A table of id and label: your final word on those items.")
    ] = None,
    team: Annotated[
        str | None, Option(metavar="A,B,C", help="Who can take the next votes.")
    ] = None,
    epsilon: Annotated[
        float, Option(help="A model's allowance in the alternative annotator test.")
    ] = 0.1,
) -> None:
    """Give final labels, tell whom to trust, and choose the items for the next votes."""
    settings = [typed for typed in arguments if "=" in typed and not Path(typed).exists()]
    files = [Path(typed) for typed in arguments if typed not in settings]
    if not files:
        raise DissensusError("Name an export of votes: dissensus review FILE --out FOLDER.")
    keys = keywords(settings)
    options: dict[str, Any] = {
        "budget": budget,
        "panel": panel,
        "decisions": decisions,
        "team": team,
    }
    options |= {"epsilon": epsilon, "out": out}
    for name in keys.keys() & options.keys():
        raise DissensusError(f"Write --{name} {keys[name]}, not {name}={keys[name]}.")
    votes = files if len(files) > 1 else files[0]
    dissensus.review(votes, **(options | keys))

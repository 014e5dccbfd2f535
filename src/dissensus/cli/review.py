"""`dissensus review`."""

from pathlib import Path
from typing import Annotated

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
        int | None, Option(help="The votes to buy next. By default, all that could change a label.")
    ] = None,
    panel: Annotated[
        int | None, Option(help="The most votes for an item: 5, or the most that one has.")
    ] = None,
) -> None:
    """Give final labels, tell whom to trust, and choose the items for the next votes."""
    settings = [typed for typed in arguments if "=" in typed and not Path(typed).exists()]
    files = [Path(typed) for typed in arguments if typed not in settings]
    if not files:
        raise DissensusError("Name an export of votes: dissensus review FILE --out FOLDER.")
    keys = keywords(settings)
    for name in keys.keys() & {"budget", "panel", "out"}:
        raise DissensusError(f"Write --{name} {keys[name]}, not {name}={keys[name]}.")
    votes = files if len(files) > 1 else files[0]
    dissensus.review(votes, budget=budget, panel=panel, out=out, **keys)

"""`dissensus ensemble`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def ensemble(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or their parent.")],
    out: Annotated[Path, Option(help="The new run's folder.")],
    name: Annotated[str | None, Option(help="What reports call the ensemble.")] = None,
) -> None:
    """Average runs of one task on the same splits into a new run."""
    from dissensus.serving.ensembles import api

    api.ensemble(runs, out, name=name)

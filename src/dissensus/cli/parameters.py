"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Texts = Annotated[
    Path,
    Argument(metavar="INPUT", help="CSV, TSV, xlsx, JSONL, Parquet, or .txt with a text a line."),
]
TextColumn = Annotated[str | None, Option(help="The column of texts, if it is not 'text'.")]


def keywords(settings: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE arguments as the keywords of a public function."""
    from dissensus.config.arguments import parse_arguments

    [keys] = parse_arguments(settings or []).jobs
    return keys

"""`dissensus predict`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from dissensus import console
from dissensus.cli.parameters import Device, RunFolder, TextColumn, Texts
from dissensus.progress import counted


class Format(StrEnum):
    TABLE = "table"
    LABEL_STUDIO = "label-studio"


def predict(
    run: RunFolder,
    texts: Texts,
    out: Annotated[Path, Option(help="A .csv or .jsonl file; .json for Label Studio.")],
    text_column: TextColumn = None,
    top: Annotated[int | None, Option(min=1, help="Keep the N highest scores, best first.")] = None,
    format: Annotated[Format, Option(help="What to write.")] = Format.TABLE,
    annotators: Annotated[
        str | None, Option(help="How many will vote (5), or their ids (ann1,ann2).")
    ] = None,
    also: Annotated[bool, Option("--also", help="Add the model's other answers.")] = False,
    device: Device = "auto",
) -> None:
    """Write every row of INPUT, or each item of an export, with its prediction and score."""
    from dissensus.api.predicting import predict_file

    panel = None
    if annotators is not None:
        ids = [name.strip() for name in annotators.split(",") if name.strip()]
        panel = int(annotators) if annotators.isdecimal() else ids
    as_tasks = format is Format.LABEL_STUDIO
    rows = predict_file(run, texts, out, text_column, top, as_tasks, panel, also, device)
    kept = f"the top {top:,} of " if top and top < rows else ""
    console.say(f"Wrote {kept}{counted(rows, 'rows')} to {out}")

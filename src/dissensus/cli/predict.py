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
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Use this threshold instead of the one chosen on validation."),
    ] = None,
    format: Annotated[Format, Option(help="What to write.")] = Format.TABLE,
    annotators: Annotated[
        str | None,
        Option(help="How many will vote (5), their ids (ann1,ann2), or someone's traits (age=30)."),
    ] = None,
    also: Annotated[bool, Option("--also", help="Add the other heads' predictions.")] = False,
    device: Device = "auto",
) -> None:
    """Write every row of INPUT, or each item of a tool's export, with its prediction and score."""
    from dissensus.serving.predict import predict_file

    panel = None if annotators is None else _panel(annotators)
    as_tasks = format is Format.LABEL_STUDIO
    rows = predict_file(run, texts, out, text_column, top, as_tasks, panel, also, device, threshold)
    kept = f"the top {top:,} of " if top and top < rows else ""
    console.say(f"Wrote {kept}{counted(rows, 'rows')} to {out}")


def _panel(typed: str) -> int | list[str] | dict[str, str]:
    """Parse --annotators as a number, a list of ids, or one person's traits."""
    if typed.isdecimal():
        return int(typed)
    names = [name.strip() for name in typed.split(",") if name.strip()]
    traits = {trait: value for trait, _, value in (name.partition("=") for name in names)}
    is_one_person = (
        names and len(traits) == len(names) and all(v.strip("=") for v in traits.values())
    )
    return traits if is_one_person else names

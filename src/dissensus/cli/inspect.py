"""`dissensus inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus import console
from dissensus.cli.parameters import keywords
from dissensus.progress import counted

SHOWN_ANNOTATORS = 30


def inspect(
    file: Annotated[Path, Argument(help="An export of votes.")],
    settings: Annotated[
        list[str] | None, Argument(metavar="[data.columns.KEY=NAME | data.question=NAME]...")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, for a program.")] = False,
) -> None:
    """Show what a file of votes holds, before any training."""
    summary = dissensus.inspect(file, **keywords(settings))
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)
    for warning in summary["warnings"]:
        console.warn(warning)


def _show(summary: dict[str, Any]) -> None:
    for line in (("items", "annotators", "votes"), ("disagreements", "single_vote_items")):
        console.say(", ".join(counted(summary[name], name) for name in line))
    alpha = "undefined" if summary["alpha"] is None else f"{summary['alpha']:.3f}"
    console.say(f"Krippendorff's α: {alpha} (1 is full agreement, 0 is chance)")
    for note in summary["notes"]:
        console.say(note)
    balance = [
        (name, f"{n:,}", f"{n / summary['votes']:.0%}") for name, n in summary["labels"].items()
    ]
    console.table(["label", "votes", "share"], balance)
    console.table(["votes on an item", "items"], summary["votes_per_item"].items())
    _show_annotators(summary["by_annotator"])
    if summary["most_contested"]:
        rows = [
            (row["id"], ", ".join(f"{n} {c}" for c, n in row["votes"].items()), _start(row["text"]))
            for row in summary["most_contested"]
        ]
        console.table(["id", "votes", "text"], rows, "Most contested")
    places: dict[str, list[str]] = {}
    for row in summary["left_out"]:
        places.setdefault(row["reason"], []).append(row["place"])
    for reason, lines in places.items():
        console.say(f"Left out {len(lines):,} ({reason}): {', '.join(lines)}")
    if not places:
        console.say("No row was left out.")


def _show_annotators(people: list[dict[str, Any]]) -> None:
    ranked = sorted(people, key=lambda row: 2 if row["agreement"] is None else row["agreement"])
    rows = [
        (
            row["annotator"],
            row["votes"],
            "" if row["agreement"] is None else f"{row['agreement']:.0%}",
        )
        for row in ranked[:SHOWN_ANNOTATORS]
    ]
    cut = f"The {len(rows)} who agree least; --json lists all" if len(ranked) > len(rows) else ""
    if rows:
        console.table(["annotator", "votes", "agrees with the others"], rows, cut)


def _start(text: str, length: int = 120) -> str:
    return " ".join(text[:length].split()) + "…" * (len(text) > length)

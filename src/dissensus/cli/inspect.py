"""`dissensus inspect`."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus import console
from dissensus.cli.parameters import files_and_keywords
from dissensus.progress import counted
from dissensus.readers.tables import listed

SHOWN_ANNOTATORS, SHOWN_PLACES = 30, 100


def inspect(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="FILE... [KEY=VALUE]...",
            help="Exports of votes, or a folder of them; then keys such as data.question=NAME.",
        ),
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON, for a program.")] = False,
) -> None:
    """Show what files of votes hold, before any training."""
    files, keys = files_and_keywords(arguments)
    summary = dissensus.inspect(files, **keys)
    if as_json:
        console.say(json.dumps(summary, indent=2))
    else:
        _show(summary)
    for warning in summary["warnings"]:
        console.warn(warning)


def _show(summary: dict[str, Any]) -> None:
    for guess in summary["guesses"]:
        console.say(f"Guess: {guess}")
    also = [name for name in ("unvoted_items", "known_answers") if summary[name]]
    for line in (("items", "annotators", "votes"), ("disagreements", "single_vote_items", *also)):
        console.say(", ".join(counted(summary[name], name) for name in line))
    for note in summary["notes"]:
        console.say(note)
    if summary["unused_columns"]:
        console.say(f"Columns not used: {listed(summary['unused_columns'], SHOWN_PLACES)}.")
    _show_example(summary["example"])
    _show_agreement(summary)
    _show_labels(summary)
    console.table(["votes on an item", "items"], summary["votes_per_item"].items())
    _show_annotators(summary["by_annotator"])
    rows = []
    for item in summary["most_contested"]:
        votes = ", ".join(f"{count} {label}" for label, count in item["votes"].items())
        rows.append((item["id"], votes, _excerpt(item["text"])))
    if rows:
        console.table(["id", "votes", "text"], rows, "Most contested")
    _show_left_out(summary["left_out"])


def _show_example(item: dict[str, Any]) -> None:
    votes = []
    for vote in item["votes"]:
        label = vote["label"]
        said = label if isinstance(label, str) else " + ".join(label) or "nothing ticked"
        votes.append(f"{vote['annotator']}: {said}" if vote["annotator"] else said)
    console.say("\nOne item, as it was read:")
    console.say(f"  id     {_excerpt(item['id'])}")
    console.say(f"  text   {_excerpt(item['text'], 300) or '(none)'}")
    console.say(f"  votes  {listed(votes, SHOWN_ANNOTATORS)}")
    for vote in item["votes"][:SHOWN_ANNOTATORS]:
        if marks := [f"“{_excerpt(s['text'], 40)}” ({s['label']})" for s in vote.get("spans", ())]:
            console.say(f"  spans  {vote['annotator'] or 'someone'}: {listed(marks, 10)}")
    console.say("")


def _show_agreement(summary: dict[str, Any]) -> None:
    kinds = {"alpha": "nominal", "alpha_ordinal": "ordinal", "alpha_interval": "interval"}
    alphas = [f"{_figure(summary[key])} {kind}" for key, kind in kinds.items() if key in summary]
    console.say(f"Krippendorff's α: {', '.join(alphas)} (1 is full agreement, 0 is chance)")
    if summary["spans"]:
        f1 = _figure(summary["span_f1"])
        console.say(f"{counted(summary['spans'], 'spans')}; two annotators' F1 on them: {f1}")
    if summary["scale"] == "ordinal":
        steps = counted(summary["tolerance"], "steps")
        console.say(f"The scale is ordinal: votes disagree when more than {steps} apart.")
    elif summary["scale"] == "multilabel":
        console.say("The scale is multilabel: votes disagree unless they tick the same labels.")


def _show_labels(summary: dict[str, Any]) -> None:
    header = ["label", "votes", "share"]
    rows = [[x, f"{n:,}", f"{n / summary['votes']:.0%}"] for x, n in summary["labels"].items()]
    if "alpha_by_label" in summary:
        header.append("α")
        rows = [[*row, _figure(summary["alpha_by_label"][row[0]])] for row in rows]
    console.table(header, rows)


def _show_left_out(rows: list[dict[str, str]]) -> None:
    places: dict[str, list[str]] = {}
    for row in rows:
        places.setdefault(row["reason"], []).append(row["place"])
    for reason, lines in places.items():
        distinct = list(dict.fromkeys(lines))
        more = ", …; --json lists all" if len(distinct) > SHOWN_PLACES else ""
        shown = ", ".join(distinct[:SHOWN_PLACES])
        console.say(f"Left out {len(lines):,} ({reason}): {shown}{more}")
    if not places:
        console.say("No row was left out.")


def _show_annotators(people: list[dict[str, Any]]) -> None:
    """Show annotators with the highest κ first. For a large team, show only the lowest."""
    worst_first = sorted(people, key=lambda row: 2 if row["kappa"] is None else row["kappa"])
    shown = worst_first[:SHOWN_ANNOTATORS]
    shown.sort(key=lambda row: (row["kappa"] is None, -(row["kappa"] or 0)))
    rows = [
        (
            row["annotator"],
            row["votes"],
            "" if row["agreement"] is None else f"{row['agreement']:.0%}",
            "" if row["kappa"] is None else f"{row['kappa']:z.2f}",
        )
        for row in shown
    ]
    cut = f"The {len(rows)} with the lowest κ; --json lists all" if len(people) > len(rows) else ""
    if rows:
        header = ["annotator", "votes", "agrees with the others", "beyond chance (κ)"]
        console.table(header, rows, cut)


def _excerpt(text: str, length: int = 120) -> str:
    start = " ".join(text[:length].split())
    return f"{start}…" if len(text) > length else start


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"

"""`dissensus inspect`: what a file of votes holds."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dissensus import terminal
from dissensus.agreement import agreement_with_others, differing_pairs, krippendorff_alpha
from dissensus.readers.exports import NO_TEXTS, lacks_texts, read_votes
from dissensus.settings import DataSettings
from dissensus.votes import NO_ANNOTATOR, Votes

CONTESTED = 10
SHOWN_ANNOTATORS = 30
ENOUGH_ITEMS, ENOUGH_OF_EACH = 200, 30


def inspect_file(path: Path, data: DataSettings, as_json: bool) -> None:
    votes = read_votes(path, data)
    found = describe(votes)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        _show(found)
    for warning in _warnings(votes, path):
        terminal.warn(warning)


def describe(votes: Votes) -> dict[str, Any]:
    counts = votes.counts
    contested = np.lexsort((-votes.sizes, -differing_pairs(counts)))[:CONTESTED]
    cast = np.bincount(votes.annotator).tolist()
    people = zip(votes.annotators, cast, agreement_with_others(votes), strict=True)
    return {
        **votes.totals(),
        "alpha": krippendorff_alpha(counts),
        "labels": dict(zip(votes.classes, counts.sum(axis=0).tolist(), strict=True)),
        "votes_per_item": dict(sorted(Counter(votes.sizes.tolist()).items())),
        "by_annotator": [
            {"annotator": name, "votes": count, "agreement": share}
            for name, count, share in people
            if name != NO_ANNOTATOR
        ],
        "most_contested": [
            {
                "id": votes.items[row].id,
                "text": votes.items[row].text,
                "votes": {
                    c: n for c, n in zip(votes.classes, counts[row].tolist(), strict=True) if n
                },
            }
            for row in contested[votes.split_items[contested]]
        ],
        "left_out": [row._asdict() for row in votes.left_out],
        "notes": votes.notes,
    }


def _warnings(votes: Votes, path: Path) -> list[str]:
    paired, split = int((votes.sizes > 1).sum()), int(votes.split_items.sum())
    found = [NO_TEXTS.format(path)] if lacks_texts(votes) else []
    if not paired:
        found.append("No item has two votes, so task=disagreement has nothing to learn from.")
    elif not split:
        found.append("The annotators never disagree, so task=disagreement has nothing to learn.")
    elif paired < ENOUGH_ITEMS or min(split, paired - split) < ENOUGH_OF_EACH:
        found.append(
            f"This is little to train on: {split:,} split and {paired - split:,} unanimous. "
            f"Aim for {ENOUGH_OF_EACH} items of each kind, and {ENOUGH_ITEMS} in all."
        )
    return found


def _show(found: dict[str, Any]) -> None:
    for line in (("items", "annotators", "votes"), ("disagreements", "single_vote_items")):
        terminal.say(", ".join(terminal.counted(found[name], name) for name in line))
    alpha = "undefined" if found["alpha"] is None else f"{found['alpha']:.3f}"
    terminal.say(f"Krippendorff's α: {alpha} (1 is full agreement, 0 is chance)")
    for note in found["notes"]:
        terminal.say(note)
    balance = [(name, f"{n:,}", f"{n / found['votes']:.0%}") for name, n in found["labels"].items()]
    terminal.table(["label", "votes", "share"], balance)
    terminal.table(["votes on an item", "items"], found["votes_per_item"].items())
    _show_annotators(found["by_annotator"])
    if found["most_contested"]:
        rows = [
            (one["id"], ", ".join(f"{n} {c}" for c, n in one["votes"].items()), _start(one["text"]))
            for one in found["most_contested"]
        ]
        terminal.table(["id", "votes", "text"], rows, "Most contested")
    places: dict[str, list[str]] = {}
    for row in found["left_out"]:
        places.setdefault(row["reason"], []).append(row["place"])
    for reason, own in places.items():
        terminal.say(f"Left out {len(own):,} ({reason}): {', '.join(own)}")
    if not places:
        terminal.say("No row was left out.")


def _show_annotators(people: list[dict[str, Any]]) -> None:
    ranked = sorted(people, key=lambda one: 2 if one["agreement"] is None else one["agreement"])
    rows = [
        (
            one["annotator"],
            one["votes"],
            "" if one["agreement"] is None else f"{one['agreement']:.0%}",
        )
        for one in ranked[:SHOWN_ANNOTATORS]
    ]
    cut = f"The {len(rows)} who agree least; --json lists all" if len(ranked) > len(rows) else ""
    if rows:
        terminal.table(["annotator", "votes", "agrees with the others"], rows, cut)


def _start(text: str, length: int = 120) -> str:
    return " ".join(text[:length].split()) + "…" * (len(text) > length)

"""python -m benchmarks.replay_cost CORPORA [weeks] [large]: the time and memory of `review`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Cost, python, table
from benchmarks.replay_votes import Deal
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.readers import read_corpus

LARGE_ITEMS, LARGE_TEAM = 100_000, 1000


def weeks(votes: Annotations, scratch: Path) -> Iterator[tuple[str, Cost]]:
    yield (
        "MD-Agreement, three votes an item, cold",
        _review(_table(Deal.of(votes, 1).first(3)), scratch),
    )
    yield "the next week, with all five", _review(_table(votes), scratch)


def large(votes: Annotations, scratch: Path) -> Iterator[tuple[str, Cost]]:
    """Copies of MD-Agreement, each with its words in another order, so that every text is new."""
    random, copies = np.random.default_rng(0), []
    for copy in range(-(-LARGE_ITEMS // len(votes.items))):
        texts = np.array(
            [" ".join(random.permutation(item.text[0].split())) for item in votes.items], object
        )
        people = (votes.annotator + 97 * copy) % LARGE_TEAM
        ids = votes.item + copy * len(votes.items)
        copies.append(_table(votes).assign(id=ids, text=texts[votes.item], annotator=people))
    rows = pd.concat(copies)
    rows = rows[rows["id"] < LARGE_ITEMS]
    yield f"{LARGE_ITEMS:,} items, {len(rows):,} votes, cold", _review(rows, scratch, "--panel=7")


def _table(votes: Annotations) -> pd.DataFrame:
    texts = [votes.items[row].text[0] for row in votes.item]
    return pd.DataFrame(
        {"id": votes.item, "text": texts, "annotator": votes.annotator, "label": votes.value}
    )


def _review(rows: pd.DataFrame, scratch: Path, *more: str) -> Cost:
    rows.to_csv(scratch / "votes.csv", index=False)
    arguments = [
        "review",
        scratch / "votes.csv",
        "--budget=500",
        "--out",
        scratch / "review",
        *more,
    ]
    return python("dissensus", *arguments, cache=scratch / "cache")


def main(corpora: Path, names: list[str]) -> None:
    data = DataSettings(name="md_agreement", path=str(corpora / "lewidi"))
    votes, cases = read_corpus(data).whole.annotations, {"weeks": weeks, "large": large}
    with tempfile.TemporaryDirectory() as scratch:
        costs = (cost for name in names or cases for cost in cases[name](votes, Path(scratch)))
        rows = ([case, f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}"] for case, cost in costs)
        table(["case", "seconds", "GB"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

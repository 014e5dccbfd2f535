"""python -m benchmarks.replay_cost CORPORA OUT [CASE...]: the time and memory of `review`.

The cases are weeks, large and large_tfidf. Each leaves its last review in a folder of OUT.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import python, table
from benchmarks.replay_votes import Deal, votes_of
from dissensus.data.annotations import Annotations

Reviews = Iterator[tuple[str, pd.DataFrame, list[str]]]  # a title, the votes, more arguments

LARGE_ITEMS, LARGE_TEAM = 100_000, 1000


def weeks(votes: Annotations) -> Reviews:
    yield "MD-Agreement, three votes an item, cold", _table(Deal.of(votes, 1).first(3)), []
    yield "the next week, with all five", _table(votes), []


def large(votes: Annotations, settings: Sequence[str] = ()) -> Reviews:
    """Copies of MD-Agreement, each with its words in another order, so that every text is new."""
    random, rows, copies = np.random.default_rng(0), _table(votes), []
    for copy in range(-(-LARGE_ITEMS // len(votes.items))):
        texts = [" ".join(random.permutation(item.text[0].split())) for item in votes.items]
        people = (votes.annotator + 97 * copy) % LARGE_TEAM
        ids = votes.item + copy * len(votes.items)
        copies.append(
            rows.assign(id=ids, text=np.array(texts, object)[votes.item], annotator=people)
        )
    rows = pd.concat(copies)
    rows = rows[rows["id"] < LARGE_ITEMS]
    title = ", ".join([f"{LARGE_ITEMS:,} items", f"{len(rows):,} votes", *settings])
    yield title, rows, ["--panel=7", *settings]  # with five, no vote would be left to plan


CASES: dict[str, Callable[[Annotations], Reviews]] = {
    "weeks": weeks,
    "large": large,
    "large_tfidf": partial(large, settings=["model=tfidf"]),
}


def run(corpora: Path, out: Path, names: Sequence[str]) -> None:
    votes = votes_of("md_agreement", corpora)
    table(["case", "seconds", "GB"], (row for name in names for row in _costs(name, votes, out)))


def _costs(name: str, votes: Annotations, out: Path) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        export, cache = Path(scratch) / "votes.csv", Path(scratch) / "cache"
        for title, rows, more in CASES[name](votes):
            rows.to_csv(export, index=False)
            arguments = ["review", export, "--budget=500", "--out", out / name, *more]
            cost = python("dissensus", *arguments, cache=cache)
            yield [title, f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}"]


def _table(votes: Annotations) -> pd.DataFrame:
    texts = [votes.items[row].text[0] for row in votes.item]
    columns = {"id": votes.item, "text": texts, "annotator": votes.annotator, "label": votes.value}
    return pd.DataFrame(columns)


if __name__ == "__main__":
    run(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["weeks", "large"])

"""A corpus of votes: one long table (item, annotator, label) beside the texts."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dissensus.corpus import Corpus, dataset

NO_ANNOTATOR = ""


class Item(NamedTuple):
    id: str  # as in the source
    key: str  # unique in the corpus
    text: str
    split: str = "train"
    extras: dict[str, Any] = {}  # noqa: RUF012 (never changed); any of them can be a head
    tie_break: str | None = None  # the published hard label, which settles a tied vote


class LeftOut(NamedTuple):
    place: str
    reason: str


@dataclass(frozen=True)
class Votes:
    """The long table is three arrays of numbers, into `items`, `annotators` and `classes`."""

    items: list[Item]
    annotators: list[str]
    classes: list[str]
    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, items: list[Item], table: list[tuple[int, str, str]], **more: Any) -> "Votes":
        """From rows of (the item's position in `items`, annotator, label)."""
        annotators, annotator = _numbered([row[1] for row in table])
        classes, label = _numbered([row[2] for row in table])
        item = np.array([row[0] for row in table], dtype=np.int64)
        return cls(items, annotators, classes, item, annotator, label, **more)

    @cached_property
    def counts(self) -> np.ndarray:
        """Each item's votes for each class, shaped (items, classes)."""
        counts = np.zeros((len(self.items), len(self.classes)), dtype=np.int32)
        np.add.at(counts, (self.item, self.label), 1)
        return counts

    @property
    def sizes(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def split_items(self) -> np.ndarray:
        """Whether each item's votes fall in more than one class."""
        return self.counts.max(axis=1) < self.sizes

    def totals(self) -> dict[str, int]:
        return {
            "items": len(self.items),
            "annotators": len(set(self.annotators) - {NO_ANNOTATOR}),
            "votes": len(self.item),
            "disagreements": int(self.split_items.sum()),
            "single_vote_items": int((self.sizes == 1).sum()),
        }

    def corpus(self, name: str, sample: bool = False) -> Corpus:
        sizes, counts = self.sizes, self.counts
        # One vote cannot disagree with itself, so it gives no label for that.
        differ = [int(s) if n > 1 else None for s, n in zip(self.split_items, sizes, strict=True)]
        majority = [self._majority(*pair) for pair in zip(self.items, counts, strict=True)]
        extras = dict.fromkeys(name for item in self.items for name in item.extras)
        columns = {
            **{key: [getattr(item, key) for item in self.items] for key in Item._fields[:4]},
            "stratum": [f"{d} {label}" for d, label in zip(differ, majority, strict=True)],
            "disagreement": differ,
            "hard_label": majority,
            "soft_label": (counts / sizes[:, None]).tolist(),
            "votes": counts.tolist(),
        }
        if self.annotators != [NO_ANNOTATOR]:
            columns["ballots"] = self._ballots()
        notes = list(self.notes)
        for extra in extras:
            kept = f"input_{extra}" if extra in columns else extra
            columns[kept] = [item.extras.get(extra) for item in self.items]
            notes += [f'For a head, your column "{extra}" is called "{kept}".'] * (kept != extra)
        reasons = Counter(row.reason for row in self.left_out)
        return Corpus(
            name=name,
            views={"paragraph": dataset(columns)},
            classes=dict.fromkeys(("hard_label", "soft_label", "votes", "ballots"), self.classes),
            counts=self.totals(),
            notes=[*notes, *(f"Left out {n:,}: {reason}." for reason, n in reasons.items())],
            sample=sample,
        )

    def _majority(self, item: Item, counts: np.ndarray) -> str | None:
        leaders = np.flatnonzero(counts == counts.max())
        return self.classes[leaders[0]] if len(leaders) == 1 else item.tie_break

    def _ballots(self) -> list[list[dict[str, Any]]]:
        ballots: list[list[dict[str, Any]]] = [[] for _ in self.items]
        order = np.lexsort((self.label, self.annotator))
        rows = (column[order].tolist() for column in (self.item, self.annotator, self.label))
        for item, annotator, label in zip(*rows, strict=True):
            ballots[item].append({"annotator": self.annotators[annotator], "label": label})
        return ballots


def _numbered(values: list[str]) -> tuple[list[str], np.ndarray]:
    names = sorted(set(values))
    number = {name: position for position, name in enumerate(names)}
    return names, np.array([number[value] for value in values], dtype=np.int64)

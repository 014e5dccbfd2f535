"""`Annotations`: a long table of (item, annotator, value), with its scale, items and annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from dissensus.data.inputs import Text
from dissensus.readers.tables import as_number

NO_ANNOTATOR = ""
LABEL_SEPARATOR = "|"
NOTHING: Mapping[str, Any] = {}  # a plain dict, since DDP cannot pickle a read-only proxy

ScaleName = Literal["nominal", "ordinal", "multilabel"]


@dataclass(frozen=True)
class Scale:
    """What a vote can say: one of the labels or, on a multilabel scale, any number of them."""

    labels: list[str]  # on an ordinal scale, from low to high
    name: ScaleName = "nominal"
    tolerance: int = 0  # the steps by which ordered votes may differ and still agree

    def is_split(self, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return whether each item's votes disagree, given (items, labels) counts and totals."""
        if self.name == "multilabel":
            return np.asarray(((counts > 0) & (counts < sizes[:, None])).any(axis=1))
        if not self.labels:  # a file of plain texts has no votes
            return np.zeros(len(sizes), dtype=bool)
        used = counts > 0
        spread = len(self.labels) - 1 - used[:, ::-1].argmax(axis=1) - used.argmax(axis=1)
        return (spread > self.tolerance) & (sizes > 0)


class Item(NamedTuple):
    id: str  # as in the source
    key: str  # unique in the corpus
    text: Text
    split: str = ""  # train, validation or evaluation, if the source says
    group: str = ""  # items of one group stay in one split
    extras: Mapping[str, Any] = NOTHING  # other columns, each of which can be a head
    tie_break: str | None = None  # the published hard label, which settles a tied vote
    gold: str | None = None  # the known answer: a label, or several joined by LABEL_SEPARATOR
    decision: str | None = None  # the annotation lead's final label, spelt like `gold`
    decided_by: str = ""  # the annotator whose vote is that decision, if there is one
    machine_answers: Mapping[str, str] = NOTHING  # by model; may be off the scale
    task_data: Mapping[str, Any] = NOTHING  # what the tool showed beside the text
    is_pending: bool = False  # a task that we ordered for it has no vote yet
    also_asked: tuple[str, ...] = ()  # those who skipped it, or whose answer was rejected
    shares: tuple[float, ...] = ()  # each label's share of the votes, if only that was given


class Annotator(NamedTuple):
    name: str
    traits: Mapping[str, str] = NOTHING


class LeftOut(NamedTuple):
    place: str
    reason: str


@dataclass(frozen=True)
class Annotations:
    """Votes as a long table: the arrays `item`, `annotator` and `value` have a row per vote."""

    items: list[Item]
    annotators: list[Annotator]
    scale: Scale
    item: np.ndarray  # positions in `items`
    annotator: np.ndarray  # positions in `annotators`
    value: np.ndarray  # positions in `scale.labels`; if multilabel, ticks as (votes, labels)
    fields: tuple[str, ...] = ("text",)  # the names of an item's fields of text
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # each names the key that overrides it
    unvoted: list[Item] = field(default_factory=list)  # in the export, but with no usable vote
    absent: list[Annotator] = field(default_factory=list)  # with traits, but with no vote
    seconds: np.ndarray | None = None  # the time that each vote took; NaN where unknown
    # for each vote, a tuple of the spans that its annotator marked; None if they were not asked
    spans: np.ndarray | None = None
    varying: list[str] = field(default_factory=list)  # extras that differ within most items
    machines: list[str] = field(default_factory=list)  # models; see `Item.machine_answers`
    names: dict[str, str] = field(default_factory=dict)  # what to call an annotator
    capacities: dict[str, int] = field(default_factory=dict)  # the most votes for them in a round
    integers: list[str] = field(default_factory=list)  # "id" and "annotator", if those are numbers
    is_later_round: bool = False  # every item is a task that we sent out for more votes

    @classmethod
    def of(
        cls,
        items: list[Item],
        votes: Sequence[Sequence[Any]],
        scale: Scale | None = None,
        traits: Mapping[str, Mapping[str, str]] = NOTHING,
        **more: Any,
    ) -> "Annotations":
        """Build annotations from rows of (position in `items`, annotator, label or labels)."""
        item, voters, labels = ([vote[place] for vote in votes] for place in range(3))
        scale = scale or Scale(sorted(set(labels)))
        if scale.name == "multilabel":
            value = np.array([[name in ticked for name in scale.labels] for ticked in labels])
        else:
            value = np.array(list(map(scale.labels.index, labels)), dtype=np.int64)
        names, annotator = numbered(voters)
        annotators = [Annotator(name, traits.get(name, NOTHING)) for name in names]
        return cls(items, annotators, scale, np.array(item, np.int64), annotator, value, **more)

    @cached_property
    def counts(self) -> np.ndarray:
        """Each item's votes for each label, shaped (items, labels)."""
        counts = np.zeros((len(self.items), len(self.scale.labels)), dtype=np.int32)
        if self.scale.name == "multilabel":
            np.add.at(counts, self.item, self.value)
        else:
            np.add.at(counts, (self.item, self.value), 1)
        return counts

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each item's number of votes."""
        return np.bincount(self.item, minlength=len(self.items))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each label's share of each item's votes, shaped (items, labels): the soft labels."""
        shares = self.counts / self.sizes.clip(min=1)[:, None]
        for row, item in enumerate(self.items):
            if item.shares:
                shares[row] = item.shares
        return np.asarray(shares)

    @property
    def is_split(self) -> np.ndarray:
        return self.scale.is_split(self.counts, self.sizes)

    @property
    def span_count(self) -> int:
        return 0 if self.spans is None else sum(map(len, filter(None, self.spans)))

    @property
    def is_anonymous(self) -> bool:
        return all(annotator.name == NO_ANNOTATOR for annotator in self.annotators)

    @property
    def has_only_shares(self) -> bool:
        """Whether the source gave shares of votes, so that the numbers of votes are unknown."""
        return any(item.shares for item in self.items)

    def called(self, annotator: str) -> str:
        return self.names.get(annotator, annotator)

    def totals(self) -> dict[str, int]:
        return {
            "items": len(self.items),
            "annotators": sum(annotator.name != NO_ANNOTATOR for annotator in self.annotators),
            "votes": len(self.item),
            "disagreements": int(self.is_split.sum()),
            "single_vote_items": int((self.sizes == 1).sum()),
        }

    def of_items(self, rows: Sequence[int]) -> "Annotations":
        """Return only the items at those positions, in that order, with their votes."""
        position = np.full(len(self.items), -1)
        position[list(rows)] = np.arange(len(rows))
        theirs = self.of_votes(position[self.item] >= 0)
        return replace(theirs, items=[self.items[row] for row in rows], item=position[theirs.item])

    def of_votes(self, kept: np.ndarray) -> "Annotations":
        """Return every item, but only the votes of a mask."""
        return replace(
            self,
            item=self.item[kept],
            annotator=self.annotator[kept],
            value=self.value[kept],
            seconds=None if self.seconds is None else self.seconds[kept],
            spans=None if self.spans is None else self.spans[kept],
        )


def rating_values(labels: Sequence[str]) -> list[float] | None:
    """Return the labels as numbers if they could be ratings: three or more, and all numeric."""
    values = [value for value in map(as_number, labels) if value is not None]
    return values if len(values) == len(labels) > 2 else None


def numbered(values: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the sorted distinct values, and each given value's position among them."""
    names = sorted(set(values))
    number = {name: position for position, name in enumerate(names)}
    return names, np.array([number[value] for value in values], dtype=np.int64)

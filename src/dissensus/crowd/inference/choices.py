"""The votes as single-choice questions: one in all, or a yes/no one for each label to tick."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dissensus.data.annotations import LABEL_SEPARATOR, NO_ANNOTATOR, Annotations

NO_GOLD = -1


@dataclass(frozen=True)
class SingleChoice:
    item: np.ndarray  # (votes,)
    annotator: np.ndarray  # (votes,)
    value: np.ndarray  # (votes,) from 0 to `classes` − 1
    classes: int
    ordered: bool
    gold: np.ndarray  # (items,) the known answer, or NO_GOLD
    named: np.ndarray  # (annotators,) false for the stand-in who casts all anonymous votes

    @property
    def items(self) -> int:
        return len(self.gold)

    @property
    def annotators(self) -> int:
        return len(self.named)

    @cached_property
    def by_item(self) -> sparse.csr_array:
        """Multiplying by this sums an array with a row for each vote over each item's votes."""
        return _summing(self.item, self.items)

    @cached_property
    def by_annotator(self) -> sparse.csr_array:
        return _summing(self.annotator, self.annotators)

    @cached_property
    def by_class(self) -> list[np.ndarray]:
        """The positions of the votes for each class."""
        return [np.flatnonzero(self.value == label) for label in range(self.classes)]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.item, minlength=self.items)

    @cached_property
    def base_rates(self) -> np.ndarray:
        """Each class's share of the votes, never quite zero."""
        totals = np.bincount(self.value, minlength=self.classes) + 0.5
        return totals / totals.sum()

    @cached_property
    def coding(self) -> np.ndarray:
        """Each class as numbers that can be averaged, (classes, axes): its level, or one-hot."""
        if self.ordered or self.classes == 2:
            return np.linspace(0, 1, self.classes, dtype=np.float32)[:, None]
        return np.eye(self.classes, dtype=np.float32)

    def counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Each item's votes for each class, as (items, classes), from the votes in `among`."""
        cells = self.item[among] * self.classes + self.value[among]
        return np.bincount(cells, minlength=self.items * self.classes).reshape(self.items, -1)


def single_choices(annotations: Annotations) -> list[SingleChoice]:
    labels, items = annotations.scale.labels, annotations.items
    named = np.array([annotator.name != NO_ANNOTATOR for annotator in annotations.annotators])

    def question(value: np.ndarray, classes: int, gold: list[int]) -> SingleChoice:
        ordered = annotations.scale.name == "ordinal"
        votes = (annotations.item, annotations.annotator, value.astype(np.int64))
        return SingleChoice(*votes, classes, ordered, np.array(gold), named)

    if annotations.scale.name != "multilabel":
        number: dict[str | None, int] = {label: place for place, label in enumerate(labels)}
        gold = [number.get(item.gold, NO_GOLD) for item in items]
        return [question(annotations.value, len(labels), gold)]
    answers = [None if item.gold is None else item.gold.split(LABEL_SEPARATOR) for item in items]
    return [
        question(
            ticks, 2, [NO_GOLD if answer is None else int(label in answer) for answer in answers]
        )
        for label, ticks in zip(labels, annotations.value.T, strict=True)
    ]


def label_names(annotations: Annotations, answers: np.ndarray) -> list[str]:
    """From answers shaped (rows, questions)."""
    labels = np.array(annotations.scale.labels, dtype=object)
    if annotations.scale.name == "multilabel":
        return [LABEL_SEPARATOR.join(labels[ticks]) for ticks in answers.astype(bool)]
    return labels[answers[:, 0]].tolist()


def _summing(rows: np.ndarray, height: int) -> sparse.csr_array:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, np.arange(len(rows)))), shape=(height, len(rows)))

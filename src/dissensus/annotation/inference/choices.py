"""Represent votes as single-choice questions. Multilabel votes give a yes/no one for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dissensus.data.annotations import LABEL_SEPARATOR, NO_ANNOTATOR, Annotations

NO_ANSWER = -1


@dataclass(frozen=True)
class SingleChoice:
    """The votes on one question that takes exactly one class as its answer."""

    item: np.ndarray  # (votes,)
    annotator: np.ndarray  # (votes,)
    value: np.ndarray  # (votes,) from 0 to `classes` − 1
    classes: int
    ordered: bool
    gold: np.ndarray  # (items,) the known answer or the lead's decision, or NO_ANSWER
    named: np.ndarray  # (annotators,) false for the stand-in who casts all anonymous votes
    machines: np.ndarray  # (models, items) each distinct model's answers, or NO_ANSWER

    @property
    def items(self) -> int:
        return len(self.gold)

    @property
    def annotators(self) -> int:
        return len(self.named)

    @cached_property
    def by_item(self) -> sparse.csr_array:
        """The sparse (items, votes) matrix that sums per-vote values over each item."""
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
        """Each class's share of the votes, smoothed so that none is zero."""
        totals = np.bincount(self.value, minlength=self.classes) + 0.5
        return totals / totals.sum()

    @cached_property
    def coding(self) -> np.ndarray:
        """Each class as a vector, shaped (classes, axes): its level from 0 to 1, or one-hot."""
        if self.ordered or self.classes == 2:
            return np.linspace(0, 1, self.classes, dtype=np.float32)[:, None]
        return np.eye(self.classes, dtype=np.float32)

    def counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Count the votes that `among` selects, as (items, classes)."""
        cells = self.item[among] * self.classes + self.value[among]
        return np.bincount(cells, minlength=self.items * self.classes).reshape(self.items, -1)


def single_choices(annotations: Annotations) -> list[SingleChoice]:
    """Split the annotations into their single-choice questions."""
    items, scale = annotations.items, annotations.scale
    named = np.array([each.name != NO_ANNOTATOR for each in annotations.annotators], dtype=bool)
    known = [item.gold if item.decision is None else item.decision for item in items]
    gold, value = coded(annotations, known), coded_votes(annotations)
    by_machine = {
        tuple(item.machine_answers.get(name) for item in items) for name in annotations.machines
    }
    # Deduplicate and sort by content, so that renaming or copying a model changes nothing.
    in_order = sorted((coded(annotations, answers) for answers in by_machine), key=bytes)
    machines = np.array(in_order, dtype=int).reshape(len(in_order), *gold.shape)
    return [
        SingleChoice(
            annotations.item,
            annotations.annotator,
            np.ascontiguousarray(value[:, number]),
            2 if scale.name == "multilabel" else len(scale.labels),
            scale.name == "ordinal",
            gold[:, number],
            named,
            machines[:, :, number],
        )
        for number in range(gold.shape[1])
    ]


def coded_votes(annotations: Annotations) -> np.ndarray:
    """Return each vote's class indices, shaped (votes, questions)."""
    value = annotations.value.astype(np.int64)
    return value if annotations.scale.name == "multilabel" else value[:, None]


def coded(annotations: Annotations, answers: Sequence[str | None]) -> np.ndarray:
    """Convert labels to class indices, (rows, questions). Unknown labels become NO_ANSWER."""
    labels = annotations.scale.labels

    def code(answer: str | None) -> list[int]:
        if annotations.scale.name != "multilabel":
            return [labels.index(answer) if answer in labels else NO_ANSWER]
        if answer is None:
            return [NO_ANSWER] * len(labels)
        return [int(label in answer.split(LABEL_SEPARATOR)) for label in labels]

    codes = {answer: code(answer) for answer in set(answers)}
    return np.array([codes[answer] for answer in answers])


def label_names(annotations: Annotations, answers: np.ndarray) -> list[str]:
    """Convert class indices, shaped (rows, questions), to labels."""
    labels = np.array(annotations.scale.labels, dtype=object)
    if annotations.scale.name == "multilabel":
        return [LABEL_SEPARATOR.join(labels[ticks]) for ticks in answers.astype(bool)]
    return labels[answers[:, 0]].tolist()


def _summing(rows: np.ndarray, height: int) -> sparse.csr_array:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, np.arange(len(rows)))), shape=(height, len(rows)))

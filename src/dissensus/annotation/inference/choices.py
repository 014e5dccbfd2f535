"""Represent votes as single-choice questions. Multilabel votes give a yes/no one for each label."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dissensus.data.annotations import LABEL_SEPARATOR, NO_ANNOTATOR, Annotations

NO_ANSWER = -1


class SingleChoice:
    """The votes on one question that takes exactly one class as its answer."""

    def __init__(
        self, annotations: Annotations, value: np.ndarray, gold: np.ndarray, machines: np.ndarray
    ) -> None:
        self.item, self.annotator, self.value = annotations.item, annotations.annotator, value
        self.gold = gold  # (items,) the known answer or the lead's decision, or NO_ANSWER
        self.machines = machines  # (models, items) each distinct model's answers, or NO_ANSWER
        self.items, self.annotators = len(annotations.items), len(annotations.annotators)
        self.sizes, self.named = annotations.sizes, is_named(annotations)
        scale = annotations.scale
        self.classes = 2 if scale.name == "multilabel" else len(scale.labels)
        self.ordered = scale.name == "ordinal"
        # Multiplying by these sparse matrices sums per-vote values over each item or annotator.
        self.by_item = _summing(self.item, self.items)
        self.by_annotator = _summing(self.annotator, self.annotators)
        self.by_class = [np.flatnonzero(value == label) for label in range(self.classes)]
        totals = np.bincount(value, minlength=self.classes) + 0.5
        self.base_rates = totals / totals.sum()
        # Each class as a vector, shaped (classes, axes): one-hot, or its level from 0 to 1.
        self.coding: np.ndarray = np.eye(self.classes, dtype=np.float32)
        if self.ordered or self.classes == 2:
            self.coding = np.linspace(0, 1, self.classes, dtype=np.float32)[:, None]

    def counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Count the votes that `among` selects, as (items, classes)."""
        cells = self.item[among] * self.classes + self.value[among]
        return np.bincount(cells, minlength=self.items * self.classes).reshape(self.items, -1)


def single_choices(annotations: Annotations) -> list[SingleChoice]:
    """Split the annotations into their single-choice questions."""
    items = annotations.items
    gold = coded(annotations, [x.gold if x.decision is None else x.decision for x in items])
    # Deduplicate and sort by content, so that renaming or copying a model changes nothing.
    distinct = {tuple(x.machine_answers.get(name) for x in items) for name in annotations.machines}
    in_order = sorted((coded(annotations, answers) for answers in distinct), key=bytes)
    machines = np.array(in_order, dtype=int).reshape(len(in_order), *gold.shape)
    return [
        SingleChoice(annotations, value.copy(), gold[:, number], machines[:, :, number])
        for number, value in enumerate(coded_votes(annotations).T)
    ]


def is_named(annotations: Annotations) -> np.ndarray:
    """Return a mask of the annotators, without the placeholder for anonymous votes."""
    return np.array([each.name != NO_ANNOTATOR for each in annotations.annotators], dtype=bool)


def coded_votes(annotations: Annotations) -> np.ndarray:
    """Return each vote's class indices, shaped (votes, questions)."""
    return np.column_stack([annotations.value]).astype(np.int64)


def coded(annotations: Annotations, answers: Sequence[str | None]) -> np.ndarray:
    """Convert labels to class indices, (rows, questions). Unknown labels become NO_ANSWER."""
    labels = annotations.scale.labels

    def code(answer: str | None) -> list[int]:
        if annotations.scale.name != "multilabel":
            return [labels.index(answer) if answer in labels else NO_ANSWER]
        ticks = (answer or "").split(LABEL_SEPARATOR)
        return [NO_ANSWER if answer is None else int(label in ticks) for label in labels]

    codes = {answer: code(answer) for answer in set(answers)}
    return np.array([codes[answer] for answer in answers]).reshape(len(answers), len(code(None)))


def label_names(annotations: Annotations, answers: np.ndarray) -> list[str]:
    """Convert class indices, shaped (rows, questions), to labels."""
    labels = np.array(annotations.scale.labels, dtype=object)
    if annotations.scale.name == "multilabel":
        return [LABEL_SEPARATOR.join(labels[ticks]) for ticks in answers.astype(bool)]
    return labels[answers[:, 0]].tolist()


def leading(counts: np.ndarray, ordered: bool) -> np.ndarray:
    """Return a mask of the median or the most common class, including all that tie."""
    if not ordered:
        return counts == counts.max(axis=-1, keepdims=True)
    up_to, half = counts.cumsum(axis=-1), counts.sum(axis=-1, keepdims=True) / 2
    return (up_to >= half) & (up_to - counts <= half)


def winners(counts: np.ndarray, ordered: bool = False) -> np.ndarray:
    """Return the probability that each class is the panel's label. Ties are split evenly."""
    wins = leading(counts, ordered) & (counts > 0)
    return wins / wins.sum(axis=-1, keepdims=True)


def _summing(rows: np.ndarray, height: int) -> sparse.csr_array:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, np.arange(len(rows)))), shape=(height, len(rows)))

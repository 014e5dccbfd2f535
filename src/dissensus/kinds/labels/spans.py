"""`spans`: which words of an item carry which label. Its head tags tokens, beside a main head."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median_low, mode
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit

from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text, joined
from dissensus.data.words import word_spans
from dissensus.errors import DissensusError
from dissensus.kinds.prediction import MarkedSpan, Prediction
from dissensus.kinds.task import Task
from dissensus.scoring.calibration import Calibration
from dissensus.scoring.metrics import Metric, Weighted, ratio
from dissensus.scoring.scored import ScoredPrediction

SPAN_VIEW, SPAN_LABEL = "span", "category"
THRESHOLDS = np.arange(1, 19) / 20

Marks = list[list[Any]]  # one item's spans, each as [start, end, label]


class WordChances(NamedTuple):
    words: list[tuple[int, int]]
    chances: np.ndarray  # (words, labels)

    @classmethod
    def of(cls, text: Text, outputs: np.ndarray) -> Self:
        """From a row for each token: its logits, then its start and end. A word takes the mean."""
        words = np.array(word_spans(joined(text)), dtype=int).reshape(-1, 2)
        words = words[words[:, 0] < outputs[:, -1].max()]  # the model read no further
        overlaps = (words[:, :1] < outputs[:, -1]) & (outputs[:, -2] < words[:, 1:])
        chances = ratio(overlaps @ expit(outputs[:, :-2]), overlaps.sum(axis=1, keepdims=True))
        return cls([(start, end) for start, end in words.tolist()], chances)


def _overlap_f1(lines: Sequence[ScoredPrediction]) -> Weighted:
    """Over pairs of a character and a label, so that a span which is partly right partly counts."""
    pairs = [(_characters(line.gold), _characters(line.predicted)) for line in lines]
    hits = np.array([sum((g[name] & p[name]).bit_count() for name in g) for g, p in pairs])
    sizes = np.array([sum(map(int.bit_count, (*g.values(), *p.values()))) for g, p in pairs])
    return lambda weights: ratio(2 * weights @ hits, weights @ sizes)


def _characters(marks: Marks) -> dict[str, int]:
    """For each label, a number whose bits are the marked characters."""
    bits: dict[str, int] = defaultdict(int)
    for start, end, label in marks:
        bits[label] |= (1 << end) - (1 << start)
    return bits


@dataclass(frozen=True)
class Spans(Task):
    kind = "spans"
    metrics: ClassVar = {"span_f1": Metric("span F1", _overlap_f1)}
    tags_tokens = True

    threshold: float = 0.5

    def read(self, value: Any) -> Marks:
        return value

    def prepared(self, train: Subset, whole: Subset) -> Self:
        labels = whole.column(SPAN_LABEL, SPAN_VIEW) if SPAN_VIEW in whole.views else []
        if not labels or not set(labels) <= set(self.classes):
            raise DissensusError(
                f'The head {self.name} needs marked spans, and "{self.column}" has none. '
                "Use a column whose labels the corpus's spans carry."
            )
        return self

    def gold(self, part: Subset) -> list[Marks | None]:
        """A span lies where its text first occurs. An item that lacks that text has no label."""
        marked = defaultdict(list)
        owners, labels = (part.column(name, SPAN_VIEW) for name in ("paragraph_id", SPAN_LABEL))
        for owner, text, label in zip(owners, part.texts(SPAN_VIEW), labels, strict=True):
            marked[owner].append((joined(text).strip(), label))
        items = zip(part.column("key"), map(joined, part.texts()), strict=True)
        return [_located(marked[key], text) for key, text in items]

    def targets(self, labels: Sequence[Marks | None]) -> np.ndarray:
        """Shaped (items, most spans, 3): start, end and class. An unused row covers nothing."""
        rows = np.zeros((len(labels), max((len(marks or ()) for marks in labels), default=0), 3))
        for row, marks in zip(rows, labels, strict=True):
            for place, (start, end, label) in enumerate(marks or ()):
                row[place] = start, end, self.classes.index(label)
        return rows

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        raise TypeError("Spans come from each token's outputs.")

    def trivial(self, train: Sequence[Marks], held_out: Sequence[Marks]) -> list[Prediction]:
        """Marks the same stretch of every text, as far as the usual span ends, in the usual way."""
        marked = [span for marks in train for span in marks]
        if not marked:
            return [Prediction([], [])] * len(held_out)
        _, ends, labels = zip(*marked, strict=True)
        return [Prediction([[0, median_low(ends), mode(labels)]], [1.0])] * len(held_out)

    def spans(self, scored: WordChances) -> list[MarkedSpan]:
        """Each run of words above the threshold, for each label, in the order of the text."""
        found = []
        for number in np.flatnonzero((scored.chances > self.threshold).any(axis=0)):
            label, chances = self.classes[number], scored.chances[:, number]
            for is_marked, run in groupby(range(len(chances)), (chances > self.threshold).item):
                if is_marked:
                    rows = list(run)
                    start, end = scored.words[rows[0]][0], scored.words[rows[-1]][1]
                    found.append(MarkedSpan(start, end, label, float(chances[rows].mean())))
        return sorted(found)

    def of(self, spans: Sequence[MarkedSpan]) -> Prediction:
        return Prediction([list(span[:3]) for span in spans], [span.score for span in spans])

    def line(self, gold: Marks | None, spans: Sequence[MarkedSpan]) -> ScoredPrediction:
        marked = self.of(spans)
        return ScoredPrediction(gold, marked.predicted, marked.score)

    def tuned(self, scored: Sequence[WordChances], gold: Sequence[Marks | None]) -> Self:
        """With the threshold that gives the best span F1 on those items."""
        labelled = [pair for pair in zip(gold, scored, strict=True) if pair[0] is not None]
        if not any(marks for marks, _ in labelled):
            return self
        return max(
            (replace(self, threshold=threshold) for threshold in THRESHOLDS.tolist()),
            key=lambda task: task.headline([task.line(g, task.spans(s)) for g, s in labelled]),
        )


def _located(spans: list[tuple[str, str]], text: str) -> Marks | None:
    if not all(words in text for words, _ in spans):
        return None
    return [[text.find(words), text.find(words) + len(words), label] for words, label in spans]

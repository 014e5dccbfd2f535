"""Character-level overlap between two sets of spans, which gives credit for partial matches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.data.annotations import Annotations
from dissensus.data.spans import judgements
from dissensus.tasks.scoring.metrics import Metric, Weighted, ratio, weighted_mean
from dissensus.tasks.scoring.scored import ScoredPrediction

Marks = Iterable[Sequence[Any]]  # spans, each as (start, end, label)
Stretches = dict[str, list[list[int]]]  # by label: [start, end] in order, with no overlap


def stretches(marks: Marks, with_labels: bool = True) -> Stretches:
    """Merge overlapping or touching spans of each label or, without labels, of all together."""
    merged: Stretches = defaultdict(list)
    for start, end, label in sorted(marks, key=tuple):
        own = merged[label if with_labels else ""]
        if own and start <= own[-1][1]:
            own[-1][1] = max(own[-1][1], end)
        else:
            own.append([start, end])
    return merged


def overlap(first: Stretches, second: Stretches) -> tuple[int, int]:
    """Return the F1's numerator and denominator: twice the shared characters, and all of both."""
    shared = 0
    for label in first.keys() & second.keys():
        reached = 0
        for start, end in sorted(first[label] + second[label]):
            shared += max(min(end, reached) - start, 0)
            reached = max(reached, end)
    sides = (*first.values(), *second.values())
    return 2 * shared, sum(end - start for own in sides for start, end in own)


def f1(first: Stretches, second: Stretches) -> float:
    """Return the character-level F1 of two sets of spans, which is 1 if both are empty."""
    above, below = overlap(first, second)
    return above / below if below else 1.0


def span_agreement(annotations: Annotations) -> float | None:
    """Return the F1 between two annotators' spans, averaged over all items and pairs."""
    each = [
        f1(*pair)
        for marked in judgements(annotations)
        for pair in combinations(map(stretches, marked), 2)
    ]
    return fmean(each) if each else None


def _pooled(lines: Sequence[ScoredPrediction]) -> Weighted:
    pairs = [overlap(stretches(line.gold), stretches(line.predicted)) for line in lines]
    above, below = np.reshape(pairs, (-1, 2)).T
    return lambda weights: ratio(weights @ above, weights @ below)


def _by_text(lines: Sequence[ScoredPrediction]) -> Weighted:
    each = [f1(stretches(line.gold, False), stretches(line.predicted, False)) for line in lines]
    return weighted_mean(each)


# The micro-F1 over (character, label) pairs, pooled over all the texts.
SPAN_F1 = Metric("span F1", _pooled, is_proportion=True)
# The metric of SemEval-2021 Task 5: each text's character F1, ignoring labels, averaged.
CHARACTER_F1 = Metric("character F1", _by_text, is_proportion=True)

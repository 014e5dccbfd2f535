"""F1 between two sets of spans, each span given as (start, end, label)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.data.annotations import Annotations
from dissensus.data.spans import judgements
from dissensus.tasks.scoring.metrics import Metric, Weighted, ratio
from dissensus.tasks.scoring.scored import ScoredPrediction

Marks = Iterable[Sequence[Any]]


def character_counts(first: Marks, second: Marks, with_labels: bool = True) -> tuple[int, int]:
    """Return the F1's numerator and denominator: twice the shared characters, and all of both."""
    masks: dict[Any, list[int]] = defaultdict(lambda: [0, 0])  # by label: each side's bit mask
    for side, spans in enumerate((first, second)):
        for start, end, label in spans:
            masks[label if with_labels else None][side] |= (1 << int(end)) - (1 << int(start))
    shared = sum((a & b).bit_count() for a, b in masks.values())
    return 2 * shared, sum(a.bit_count() + b.bit_count() for a, b in masks.values())


def exact_counts(first: Marks, second: Marks) -> tuple[int, int]:
    """Return the numerator and denominator of the F1 over spans that match exactly."""
    a, b = set(map(tuple, first)), set(map(tuple, second))
    return 2 * len(a & b), len(a) + len(b)


def character_f1(first: Marks, second: Marks, with_labels: bool = False) -> float:
    """Return the character-level F1 of two sets of spans, which is 1 if both are empty."""
    above, below = character_counts(first, second, with_labels)
    return above / below if below else 1.0


def span_agreement(annotations: Annotations) -> float | None:
    """Return the F1 between two annotators' spans, averaged over all items and pairs."""
    pairs = [pair for marked in judgements(annotations) for pair in combinations(marked, 2)]
    return fmean(character_f1(*pair, with_labels=True) for pair in pairs) if pairs else None


def _micro_f1(label: str, counts: Callable[[Marks, Marks], tuple[int, int]]) -> Metric:
    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        above, below = np.reshape([counts(x.gold, x.predicted) for x in lines], (-1, 2)).T
        return lambda weights: ratio(weights @ above, weights @ below)

    return Metric(label, weighted, is_proportion=True)


SPAN_F1 = _micro_f1("span F1", character_counts)
EXACT_SPAN_F1 = _micro_f1("exact-match span F1", exact_counts)
# The metric of SemEval-2021 Task 5: each text's character F1, ignoring labels, averaged.
CHARACTER_F1 = Metric.mean("character F1", lambda line: character_f1(line.gold, line.predicted))

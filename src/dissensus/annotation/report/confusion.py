"""Confusion matrices: each annotator's votes against the label inferred without that vote."""

from dataclasses import dataclass

import numpy as np

from dissensus.annotation.assessment import Assessment

MAX_CLASSES = 8  # the rarer ones share the last row and column
MAX_LEVELS = 11  # of a longer scale, neighbours share a row and a column


@dataclass(frozen=True)
class Confusions:
    names: list[str]
    counts: np.ndarray  # (annotators, the others' answer, their vote)


def confusions(assessment: Assessment) -> Confusions:
    """Count the votes that can be compared. A multilabel scale pools all its labels' ticks."""
    scale, first = assessment.annotations.scale, assessment.posteriors[0].question
    names = ["not ticked", "ticked"] if scale.name == "multilabel" else scale.labels
    cell = np.arange(len(names))
    if first.ordered and len(names) > MAX_LEVELS:
        names, cell = _in_bands(names)
    elif not first.ordered and len(names) > MAX_CLASSES:
        names, cell = _commonest(names, first.base_rates)
    counts = np.zeros((first.annotators, len(names), len(names)), dtype=np.int32)
    compared = assessment.annotators.is_compared
    for posterior in assessment.posteriors:
        question = posterior.question
        stands_for = np.eye(question.classes, dtype=np.float32)[posterior.verdicts]
        answers = (posterior.states_without @ stands_for).argmax(axis=1)[compared]
        np.add.at(
            counts, (question.annotator[compared], cell[answers], cell[question.value[compared]]), 1
        )
    return Confusions(names, counts)


def _in_bands(levels: list[str]) -> tuple[list[str], np.ndarray]:
    cell = np.arange(len(levels)) // -(-len(levels) // MAX_LEVELS)
    bands = (np.array(levels)[cell == band] for band in range(cell[-1] + 1))
    return [f"{band[0]} to {band[-1]}" if len(band) > 1 else band[0] for band in bands], cell


def _commonest(classes: list[str], shares: np.ndarray) -> tuple[list[str], np.ndarray]:
    kept = np.argsort(-shares)[: MAX_CLASSES - 1]
    cell = np.full(len(classes), len(kept))
    cell[kept] = range(len(kept))
    return [*(classes[label] for label in kept), "(the rest)"], cell

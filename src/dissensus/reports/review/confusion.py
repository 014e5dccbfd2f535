"""Each annotator's votes against the answer that the text and the other votes point to."""

from dataclasses import dataclass

import numpy as np

from dissensus.crowd.assessment import Assessment

MOST_CLASSES = 8  # the rarer ones share the last row and column


@dataclass(frozen=True)
class Confusions:
    names: list[str]
    counts: np.ndarray  # (annotators, the others' answer, their vote)


def confusions(assessment: Assessment) -> Confusions:
    """Over the votes that can be compared. On a multilabel scale, over all their ticks."""
    scale, first = assessment.annotations.scale, assessment.posteriors[0].question
    names = ["not ticked", "ticked"] if scale.name == "multilabel" else scale.labels
    cell = np.arange(len(names))
    if len(names) > MOST_CLASSES and not first.ordered:
        commonest = np.argsort(-first.base_rates)[: MOST_CLASSES - 1]
        cell = np.full(len(names), MOST_CLASSES - 1)
        cell[commonest] = range(MOST_CLASSES - 1)
        names = [*(names[label] for label in commonest), "(the rest)"]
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

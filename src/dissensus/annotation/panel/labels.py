"""Compute each item's final label, its confidence, and its status.

    decided    the annotation lead has set the label
    unvoted    no vote: the label comes from the text, the models' answers and the base rates
    contested  its votes differ, and people probably split 70 to 30 on it, or more evenly
    suspect    otherwise, if the text and the voters' records cast doubt on what its votes say
    open       otherwise, if another vote is worth buying or could well change the label, or if
               the annotators are not shown to agree more than chance would
    settled    the rest

On a multilabel scale, a label is right when every tick is, and the ticks count as independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.annotation.inference.choices import NO_ANSWER
from dissensus.annotation.panel.full_panel import FullPanel
from dissensus.annotation.panel.next_vote import joint_priority, priority

STATUSES = ("decided", "settled", "open", "contested", "suspect", "unvoted")
WORTH_A_VOTE = 0.01  # the lowest priority worth buying: one corrected label in 100 votes
SETTLED_CONFIDENCE = 0.9  # the lowest confidence of a settled label
MINORITY = 0.3  # the smallest share of dissenters that makes an item contested
DOUBTFUL = 0.4  # an item is suspect from this value of `FinalLabels.doubt`


@dataclass(frozen=True)
class FinalLabels:
    """The final labels and their figures, with a row for each item in every array."""

    answers: np.ndarray  # (items, questions)
    confidence: (
        np.ndarray
    )  # the chance that the full panel, with the votes so far, gives this label
    repeatable: np.ndarray  # the chance that a panel of all new votes would
    priority: np.ndarray
    divided: np.ndarray  # the chance that people really differ, where the votes do
    doubt: np.ndarray  # the chance that most people would answer otherwise than the votes
    status: np.ndarray


def final_labels(
    panels: Sequence[FullPanel], tolerance: int, decisions: np.ndarray, is_above_chance: bool
) -> FinalLabels:
    """Combine the questions' panels into final labels. `decisions` is shaped (items, questions).

    Ordinal votes agree if they are at most `tolerance` steps apart.
    """
    is_decided = decisions[:, 0] != NO_ANSWER
    shape = (len(panels), panels[0].question.items)
    answers, overruled = np.zeros(shape, dtype=int), np.zeros(shape, dtype=bool)
    confidence, repeatable, worth, divided, doubt = np.zeros((5, *shape))
    for number, panel in enumerate(panels):
        for continuations in panel.continuations(np.arange(shape[1])):
            answers[number, continuations.rows] = continuations.choice
            confidence[number, continuations.rows] = continuations.right[0][0].clip(max=1)
            worth[number, continuations.rows] = priority(continuations)
        confidence[number] = panel.confidence(answers[number], confidence[number])
        answers[number, is_decided] = decisions[is_decided, number]
        confidence[number, is_decided], worth[number, is_decided] = 1, 0
        repeatable[number] = panel.fresh[np.arange(shape[1]), answers[number]]

        question, posterior = panel.question, panel.posterior
        levels = np.arange(question.classes)
        agree = np.abs(levels[:, None] - levels) <= (tolerance if question.ordered else 0)
        is_divided = _is_divided(posterior.team, agree, question.ordered)
        given = panel.counts > 0
        is_split = (given @ ~agree & given).any(axis=1)
        divided[number] = is_split * (posterior.states @ is_divided)
        fits = _leading(question.counts(), question.ordered) @ agree
        doubt[number] = (posterior.states * ~fits[:, posterior.verdicts]).sum(axis=1)
        overruled[number] = ~fits[np.arange(shape[1]), answers[number]] | ~given.any(axis=1)

    right, next_vote = confidence.prod(axis=0), joint_priority(worth, confidence)
    is_full = panels[0].counts.sum(axis=1) >= panels[0].size
    statuses = {
        "decided": is_decided,
        "unvoted": panels[0].question.sizes == 0,
        "contested": (divided.max(axis=0) >= 0.5)
        | (is_full & (right < SETTLED_CONFIDENCE)),  # a tie
        "suspect": overruled.any(axis=0) | (doubt.max(axis=0) >= DOUBTFUL),
        "open": (next_vote >= WORTH_A_VOTE) | (right < SETTLED_CONFIDENCE) | (not is_above_chance),
    }
    status = np.select(list(statuses.values()), list(statuses), "settled")
    return FinalLabels(
        answers.T,
        right,
        repeatable.prod(axis=0),
        next_vote,
        divided.max(axis=0),
        doubt.max(axis=0),
        status,
    )


def _leading(counts: np.ndarray, ordered: bool) -> np.ndarray:
    """Return a mask of each item's median or most common class, including all that tie."""
    if not ordered:
        return counts == counts.max(axis=1, keepdims=True)
    up_to, half = counts.cumsum(axis=1), counts.sum(axis=1, keepdims=True) / 2
    return (up_to >= half) & (up_to - counts <= half)


def _is_divided(shares: np.ndarray, agree: np.ndarray, ordered: bool) -> np.ndarray:
    """Return whether people really split in each state. Scattered stray votes do not count."""
    if ordered:
        return (shares @ agree * shares).sum(axis=1) < MINORITY**2 + (1 - MINORITY) ** 2
    second, first = np.sort(shares, axis=1)[:, -2:].T
    return (second > MINORITY * (first + second)) | (first < 0.5)

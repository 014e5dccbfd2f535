"""Compute each item's final label, its confidence and its status, and how repeatable they are.

docs/reference/review.md defines the statuses. On a multilabel scale, a label is right when every
tick is, and the ticks count as independent.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dissensus.annotation.inference.choices import NO_ANSWER, coded, label_names, leading
from dissensus.annotation.panel.full_panel import FullPanel
from dissensus.annotation.panel.next_vote import joint_priority, priority
from dissensus.data.annotations import Annotations

STATUSES = ("decided", "settled", "open", "contested", "suspect", "unvoted")
WORTH_A_VOTE = 0.01  # the lowest priority worth buying: one corrected label in 100 votes
SETTLED_CONFIDENCE = 0.9  # the lowest confidence of a settled label
MINORITY = 0.3  # the smallest share of dissenters that makes an item contested
DOUBTFUL = 0.4  # an item is suspect from this value of `FinalLabels.doubt`
AGREEMENT_SD = 0.4  # the standard deviation of whether two votes on an item agree
PRIOR_ITEMS = 25  # pseudo-count of the prior on the rate of agreement
GRID_ERROR = 0.01  # the standard error that remains because states lie on a grid


class FinalLabels(NamedTuple):
    """The final labels and their probabilities, with a row for each item in every array."""

    answers: np.ndarray  # (items, questions)
    confidence: np.ndarray  # that the full panel, with the votes so far, gives this label
    repeatable: np.ndarray  # that a panel of all new votes would
    priority: np.ndarray
    divided: np.ndarray  # that people really differ, where the votes do
    doubt: np.ndarray  # that most people would answer differently from the votes
    status: np.ndarray


def final_labels(
    annotations: Annotations, panels: Sequence[FullPanel], is_above_chance: bool
) -> FinalLabels:
    """Combine the questions' panels, and the lead's decisions, into final labels."""
    decisions = coded(annotations, [item.decision for item in annotations.items])
    is_decided, rows = decisions[:, 0] != NO_ANSWER, np.arange(len(decisions))
    answers, overruled = np.zeros_like(decisions), np.zeros(len(rows), dtype=bool)
    confidence, repeatable, worth, divided, doubt = np.zeros((5, len(panels), len(rows)))
    for number, (panel, answer) in enumerate(zip(panels, answers.T, strict=True)):
        for batch in panel.continuations(rows):
            answer[batch.rows], worth[number, batch.rows] = batch.choice, priority(batch)
            confidence[number, batch.rows] = batch.right[0][0].clip(max=1)
        if panel.off_grid:
            on_grid = confidence[number, :, None]
            mixed = panel.off_grid.corrected(on_grid, panel.counts, panel.remaining)
            confidence[number] = mixed[rows, answer]
        answer[is_decided] = decisions[is_decided, number]
        confidence[number, is_decided], worth[number, is_decided] = 1, 0
        repeatable[number] = panel.fresh[rows, answer]

        question, posterior, given = panel.question, panel.posterior, panel.counts > 0
        levels = np.arange(question.classes)
        agree = np.abs(levels[:, None] - levels) <= annotations.scale.tolerance * question.ordered
        is_divided = _is_divided(posterior.team, agree, question.ordered)
        divided[number] = (given @ ~agree & given).any(axis=1) * (posterior.states @ is_divided)
        fits_votes = leading(question.counts(), question.ordered) @ agree
        doubt[number] = (posterior.states * ~fits_votes[:, posterior.verdicts]).sum(axis=1)
        overruled |= ~fits_votes[rows, answer] | ~given.any(axis=1)

    right, worth = confidence.prod(axis=0), joint_priority(worth, confidence)
    divided, doubt, is_unsure = divided.max(axis=0), doubt.max(axis=0), right < SETTLED_CONFIDENCE
    statuses = {
        "decided": is_decided,
        "unvoted": annotations.sizes == 0,
        "contested": (divided >= 0.5) | (is_unsure & (panels[0].remaining == 0)),
        "suspect": overruled | (doubt >= DOUBTFUL),
        "open": (worth >= WORTH_A_VOTE) | is_unsure | (not is_above_chance),
    }
    status = np.select(list(statuses.values()), list(statuses), "settled")
    return FinalLabels(answers, right, repeatable.prod(axis=0), worth, divided, doubt, status)


def _is_divided(shares: np.ndarray, agree: np.ndarray, ordered: bool) -> np.ndarray:
    """Return whether people really split in each state. Scattered stray votes do not count."""
    if ordered:
        return (shares @ agree * shares).sum(axis=1) < MINORITY**2 + (1 - MINORITY) ** 2
    second, first = np.sort(shares, axis=1)[:, -2:].T
    return (second > MINORITY * (first + second)) | (first < 0.5)


def repeatability(
    annotations: Annotations, panels: Sequence[FullPanel], labels: FinalLabels, may_be_chance: bool
) -> dict[str, Any]:
    """Estimate how often a fresh panel would give the same labels, in the form of review.json.

    With `may_be_chance`, the interval reaches down to chance level.
    """
    is_paired, rates = panels[0].counts.sum(axis=1) > 1, [x.fresh.mean(axis=0) for x in panels]
    overall = _with_interval(labels.repeatable, is_paired)
    if may_be_chance:
        by_chance = [own[answers] for own, answers in zip(rates, labels.answers.T, strict=True)]
        overall["low"] = min(overall["low"], float(np.prod(by_chance, axis=0).mean()))

    kinds, times = np.unique(labels.answers, axis=0, return_counts=True)
    constants, matches = np.array([np.argmax(rates, axis=1), kinds[times.argmax()]]), 1.0
    for panel, answers in zip(panels, constants.T, strict=True):
        matches = matches * panel.fresh[:, answers]
    baselines = zip(label_names(annotations, constants), np.mean(matches, axis=0), strict=True)
    label, baseline = max(baselines, key=lambda pair: pair[1])

    classes = {}
    for number, name in enumerate(annotations.scale.labels):
        question, answer = (number, 1) if annotations.scale.name == "multilabel" else (0, number)
        fresh, rows = panels[question].fresh[:, answer], labels.answers[:, question] == answer
        classes[name] = {"items": int(rows.sum()), **_with_interval(fresh[rows], is_paired[rows])}
        classes[name]["found"] = float(fresh[rows].sum() / max(fresh.sum(), 1e-9))
    commonest = {"label": label, "repeatable": float(baseline)}
    return overall | {"commonest": commonest, "classes": classes}


def _with_interval(chances: np.ndarray, is_paired: np.ndarray) -> dict[str, Any]:
    """Return the mean chance, with a 95% prediction interval for a real fresh panel's figure.

    It covers that panel's sampling noise, and the uncertainty in how often two votes agree.
    """
    if not len(chances):
        return dict.fromkeys(("repeatable", "low", "high"))
    variance = (chances * (1 - chances)).sum() / len(chances) ** 2
    variance += AGREEMENT_SD**2 / (is_paired.sum() + PRIOR_ITEMS) + GRID_ERROR**2
    mean, margin = float(chances.mean()), 1.96 * float(np.sqrt(variance))
    return {"repeatable": mean, "low": max(mean - margin, 0.0), "high": min(mean + margin, 1.0)}

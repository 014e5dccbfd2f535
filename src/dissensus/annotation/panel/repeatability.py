"""Estimate how often a fresh panel, of all new votes, would give the same labels.

The interval predicts the figure that a real fresh panel would show on these items. It covers that
panel's sampling noise, and the uncertainty in the rate at which two votes agree. The figure moves
about one to one with that rate, which only items with a second vote can show.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dissensus.annotation.panel.full_panel import FullPanel
from dissensus.annotation.panel.labels import FinalLabels

AGREEMENT_SD = 0.4  # of whether two votes on an item agree
PRIOR_ITEMS = 25  # pseudo-count of the prior on the rate of agreement
GRID_ERROR = 0.01  # the standard error that remains because states lie on a grid


@dataclass(frozen=True)
class Estimate:
    """A share of some items, with its 95% interval."""

    items: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Repeatability:
    overall: Estimate
    by_class: list[Estimate | None]  # over the items with that label or tick, if there are any
    found: np.ndarray  # for each class, the share of the fresh panel's items that have it now
    commonest: np.ndarray  # (questions,) the one answer that a fresh panel gives most often
    baseline: float  # how often it gives that answer


def repeatability(
    panels: Sequence[FullPanel], labels: FinalLabels, is_multilabel: bool, may_be_chance: bool
) -> Repeatability:
    """Estimate repeatability. With `may_be_chance`, its interval reaches down to chance level."""
    is_paired = panels[0].counts.sum(axis=1) > 1
    if is_multilabel:
        fresh = np.column_stack([panel.fresh[:, 1] for panel in panels])
        given = labels.answers.astype(bool)
    else:
        fresh = panels[0].fresh
        given = labels.answers == np.arange(fresh.shape[1])
    kinds, times = np.unique(labels.answers, axis=0, return_counts=True)
    constants = [[panel.fresh.mean(axis=0).argmax() for panel in panels], kinds[times.argmax()]]
    shares = [
        np.prod(
            [panel.fresh[:, n] for panel, n in zip(panels, constant, strict=True)], axis=0
        ).mean()
        for constant in constants
    ]
    overall = _estimate(labels.repeatable, is_paired)
    if may_be_chance:
        rates = (panel.fresh.mean(axis=0) for panel in panels)
        by_chance = [own[answers] for own, answers in zip(rates, labels.answers.T, strict=True)]
        overall = replace(overall, low=min(overall.low, float(np.prod(by_chance, axis=0).mean())))
    return Repeatability(
        overall,
        [
            _estimate(chances[rows], is_paired[rows]) if rows.any() else None
            for chances, rows in zip(fresh.T, given.T, strict=True)
        ],
        (fresh * given).sum(axis=0) / np.maximum(fresh.sum(axis=0), 1e-9),
        np.array(constants[int(np.argmax(shares))]),
        float(max(shares)),
    )


def _estimate(chances: np.ndarray, is_paired: np.ndarray) -> Estimate:
    value = float(chances.mean())
    variance = (chances * (1 - chances)).sum() / len(chances) ** 2
    variance += AGREEMENT_SD**2 / (is_paired.sum() + PRIOR_ITEMS) + GRID_ERROR**2
    margin = 1.96 * float(np.sqrt(variance))
    return Estimate(len(chances), value, max(value - margin, 0.0), min(value + margin, 1.0))

"""Test whether the votes agree more than chance would.

The posterior assumes that most of a team is attentive, and would find skill in random votes. So
this is tested first, with no model. A vote's residual is its coding minus its annotator's mean.
Votes are above chance if their residuals correlate with those of the item's other votes, for the
team or for any one annotator, or with the gold answers, the models' answers or the text models.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice

MIN_ITEMS = 30  # with a second vote, for votes to be called noise
FALSE_ALARMS = 0.005  # the significance level of each test
MAX_NOISE_CORRELATION = 0.3  # votes are called noise only if their interval stays below this
# With few items or a rare class, the robust standard error is too wide to show even perfect
# agreement. So a correlation above the first also counts, at the second's z-score under chance.
STRONG_CORRELATION, STRONG_Z = 0.5, 3.5


class ChanceTest(NamedTuple):
    is_above_chance: bool
    noise_ceiling: float | None  # if the votes are surely noise, the highest skill that they allow


def chance_test(question: SingleChoice, scores: Sequence[np.ndarray]) -> ChanceTest:
    """Test one question's votes. `scores` are the text models' predictions for each item."""
    coded = question.coding[question.value].astype(np.float64)
    cast = question.by_annotator.sum(axis=1)[:, None]
    # One vote of the team's mean keeps a newcomer's only vote from being their own mean.
    means = (question.by_annotator @ coded + question.base_rates @ question.coding) / (cast + 1)
    residual = coded - means[question.annotator]
    others = question.sizes[question.item] - 1
    products = (residual * ((question.by_item @ residual)[question.item] - residual)).sum(axis=1)
    by_item, scale = question.by_item @ products, others @ (residual**2).sum(axis=1) + 1e-9
    correlation, error = by_item.sum() / scale, np.linalg.norm(by_item) / scale

    centred = question.coding - question.base_rates @ question.coding
    answers = [
        centred[given] * (given != NO_ANSWER)[:, None]
        for given in (question.gold, *question.machines)
    ]
    sums = question.by_item @ residual
    for_team = [by_item, *((sums * score).sum(axis=1) for score in (*answers, *scores))]
    for_each = question.by_annotator @ products
    spread = np.sqrt(question.by_annotator @ products**2)
    if (
        any(x.sum() > -ndtri(FALSE_ALARMS) * np.linalg.norm(x) for x in for_team)
        or (np.abs(for_each) > -ndtri(FALSE_ALARMS / max(question.annotators, 1)) * spread).any()
        or (correlation > STRONG_CORRELATION and correlation**2 * others.sum() / 2 > STRONG_Z**2)
    ):
        return ChanceTest(True, None)
    is_thin = (question.sizes > 1).sum() < MIN_ITEMS
    if is_thin or abs(correlation) + 1.96 * error > MAX_NOISE_CORRELATION:
        return ChanceTest(False, None)
    # Two votes correlate by about the product of their annotators' skills.
    return ChanceTest(False, float(np.sqrt(max(correlation, 0) + 1.96 * error)))

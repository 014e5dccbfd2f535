"""Whether the votes are noise: nothing but chance ties a vote to its item.

The posterior assumes that most of a team is attentive, and would find skill in a team of coins.
So this is tested first, with no model. A vote's residual is its coding less its annotator's mean.
Noise is when residuals do not go with those of the item's other votes, for the team or for any
one annotator, and not with the known answers or the predictions from texts and models either.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice

LEAST_ITEMS = 30  # with a second vote
FALSE_ALARMS = 0.005  # of each test, on real coins
MOST_CORRELATION = 0.3  # of two votes. If its interval reaches further, they are too few to say.


def noise_ceiling(question: SingleChoice, scores: Sequence[np.ndarray]) -> float | None:
    """If the votes are noise, the highest skill that they leave room for; otherwise None."""
    coded = question.coding[question.value].astype(np.float64)
    cast = question.by_annotator.sum(axis=1)[:, None]
    # One vote of the team's mean keeps a newcomer's only vote from being their own mean.
    means = (question.by_annotator @ coded + question.base_rates @ question.coding) / (cast + 1)
    residual = coded - means[question.annotator]
    others = question.sizes[question.item] - 1
    if (question.sizes > 1).sum() < LEAST_ITEMS:
        return None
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
    is_related = any(x.sum() > -ndtri(FALSE_ALARMS) * np.linalg.norm(x) for x in for_team) or (
        (np.abs(for_each) > -ndtri(FALSE_ALARMS / question.annotators) * spread).any()
    )
    if is_related or abs(correlation) + 1.96 * error > MOST_CORRELATION:
        return None
    # Two votes correlate by about the product of their annotators' skills.
    return float(np.sqrt(max(correlation, 0) + 1.96 * error))

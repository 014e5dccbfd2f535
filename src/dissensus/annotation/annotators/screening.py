"""Two model-free checks that run before the inference: for duplicate voters, and for noise.

The posterior assumes independent and mostly attentive annotators. Without these checks, it would
trust a model that was run under three names, and find skill in random votes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice, is_named
from dissensus.data.annotations import Annotations

MIN_SHARED = 20  # the items that two annotators must share to be compared
FALSE_DUPLICATES = 0.001  # the accepted probability of a wrong merge in a whole team
MIN_DISAGREEMENT = 0.05  # the lowest rate that is expected of two different people

MIN_PAIRED = 30  # the items with a second vote that it takes to call votes noise
SIGNIFICANCE = 0.005  # of each test against chance
MAX_NOISE_CORRELATION = 0.3  # votes are called noise only if their interval stays below this
# With few items or a rare class, the robust standard error is too wide to show even perfect
# agreement. So a strong correlation also counts, if its z-score under chance is high.
STRONG_CORRELATION, STRONG_Z = 0.5, 3.5


def originals(annotations: Annotations) -> np.ndarray:
    """Map each annotator to the most active of their duplicates, who is usually themselves.

    Two annotators are duplicates if they never differ, and that would be improbable for any pair in
    a team of this size. An annotator's expected rate of disagreement is the lowest of how often
    they differ from their closest colleague, from all colleagues, and from their own other answers.
    """
    people, answer = len(annotations.annotators), annotations.value
    if answer.ndim > 1:
        answer = np.unique(answer, axis=0, return_inverse=True)[1].ravel()

    def crosstab(columns: np.ndarray) -> sparse.csr_array:
        cells = np.ones(len(columns)), (annotations.annotator, columns)
        return sparse.csr_array(cells, shape=(people, columns.max(initial=0) + 1))

    ballot = annotations.item * (int(answer.max(initial=0)) + 1) + answer
    saw, said = crosstab(annotations.item), crosstab(np.unique(ballot, return_inverse=True)[1])
    shared, agreed, cast = saw @ saw.T, said @ said.T, saw.sum(axis=1)
    pairs = sparse.triu(shared, k=1).tocoo()
    first, second, items = (x[pairs.data >= MIN_SHARED] for x in (*pairs.coords, pairs.data))
    if not len(items):
        return np.arange(people)
    pair_rate = (items - agreed[first, second]) / items
    is_alike = pair_rate == 0
    with_alike = np.bincount(np.r_[first, second], np.tile(items * is_alike, 2), people)
    with_others = shared.sum(axis=1) - shared.diagonal() - with_alike
    rate = (shared - agreed).sum(axis=1) / np.maximum(with_others, 1)
    for side in (first, second):
        np.minimum.at(rate, side[~is_alike], pair_rate[~is_alike])
    from_self = 1 - crosstab(answer).power(2).sum(axis=1) / np.maximum(cast, 1) ** 2
    rate = np.minimum(np.maximum(rate, MIN_DISAGREEMENT), from_self) * is_named(annotations)
    expected = items * np.minimum(rate[first], rate[second])
    is_same = is_alike & (expected > np.log(len(items) / FALSE_DUPLICATES))

    links = (np.ones(is_same.sum()), (first[is_same], second[is_same]))
    _, voter = connected_components(sparse.csr_array(links, shape=(people, people)), directed=False)
    busiest_first = np.argsort(-cast, kind="stable")
    return busiest_first[np.unique(voter[busiest_first], return_index=True)[1]][voter]


def counted_once(annotations: Annotations, original: np.ndarray) -> Annotations:
    """Return the annotations with duplicates' votes merged into one, under the original's name."""
    voter = original[annotations.annotator]
    kept = np.bincount(original, minlength=len(original))[voter] == 1
    kept[np.unique(annotations.item * len(original) + voter, return_index=True)[1]] = True
    return replace(annotations, annotator=voter).of_votes(kept)


def chance_test(question: SingleChoice, texts: Sequence[np.ndarray]) -> tuple[bool, float]:
    """Return whether the votes agree more than chance would, and an upper bound on skill.

    The bound is NaN unless the votes are surely noise. A vote's residual is its coding minus its
    annotator's mean. Votes beat chance if residuals correlate within items, for the team or for
    any one annotator, or with the gold answers, the models' answers or the text models' scores.
    """
    coded = question.coding[question.value].astype(np.float64)
    overall, cast = question.base_rates @ question.coding, question.by_annotator.sum(axis=1)
    # One pseudo-vote at the team's mean keeps a newcomer's only vote from being their own mean.
    means = (question.by_annotator @ coded + overall) / (cast[:, None] + 1)
    residual, others = coded - means[question.annotator], question.sizes[question.item] - 1
    sums = question.by_item @ residual
    products = (residual * (sums[question.item] - residual)).sum(axis=1)
    by_item, scale = question.by_item @ products, others @ (residual**2).sum(axis=1) + 1e-9
    correlation, margin = by_item.sum() / scale, 1.96 * np.linalg.norm(by_item) / scale

    known = (question.gold, *question.machines)
    answers = [(question.coding - overall)[x] * (x != NO_ANSWER)[:, None] for x in known]
    for_team = [by_item, *((sums * score).sum(axis=1) for score in (*answers, *texts))]
    z_team, z_each = -ndtri([SIGNIFICANCE, SIGNIFICANCE / max(question.annotators, 1)])
    spread = np.sqrt(question.by_annotator @ products**2)
    if (
        any(x.sum() > z_team * np.linalg.norm(x) for x in for_team)
        or (np.abs(question.by_annotator @ products) > z_each * spread).any()
        or (correlation > STRONG_CORRELATION and correlation**2 * others.sum() / 2 > STRONG_Z**2)
    ):
        return True, np.nan
    if (question.sizes > 1).sum() < MIN_PAIRED or abs(correlation) + margin > MAX_NOISE_CORRELATION:
        return False, np.nan
    # Two votes correlate by about the product of their annotators' skills.
    return False, float(np.sqrt(max(correlation, 0) + margin))

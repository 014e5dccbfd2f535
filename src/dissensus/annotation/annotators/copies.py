"""Detect one voter under several names, such as a model that was run three times.

Two annotators are merged if they never differ on their shared items, and that would be improbable
for any pair in a team of this size. Their expected rate of disagreement is the lowest of how often
each differs from their closest colleague, from all colleagues, and from their own other answers.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dissensus.data.annotations import NO_ANNOTATOR, Annotations

MIN_SHARED = 20  # items
FALSE_ALARMS = 0.001  # in a whole team
MIN_DISAGREEMENT = 0.05  # that is expected of two people, whatever the others do


def originals(annotations: Annotations) -> np.ndarray:
    """Map each annotator to the most active of their duplicates, who is usually themselves."""
    people, votes = len(annotations.annotators), len(annotations.item)
    answer = annotations.value
    if answer.ndim > 1:
        answer = np.unique(answer, axis=0, return_inverse=True)[1].ravel()
    kinds = answer.max(initial=0) + 1
    ballot = np.unique(annotations.item * kinds + answer, return_inverse=True)[1]
    is_named = np.array([each.name != NO_ANNOTATOR for each in annotations.annotators], dtype=bool)

    def together(columns: np.ndarray) -> sparse.csr_array:
        shape = (people, columns.max(initial=0) + 1)
        table = sparse.csr_array((np.ones(votes), (annotations.annotator, columns)), shape=shape)
        return table @ table.T

    shared, agreed = together(annotations.item), together(ballot)
    pairs = sparse.triu(shared, k=1).tocoo()
    first, second, items = (x[pairs.data >= MIN_SHARED] for x in (*pairs.coords, pairs.data))
    if not len(items):
        return np.arange(people)
    needed = np.log(len(items) / FALSE_ALARMS)
    differences = items - agreed[first, second]
    is_alike = differences == 0

    def of_both(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.r_[first, second], np.r_[values, values], people)

    with_others = shared.sum(axis=1) - shared.diagonal() - of_both(items * is_alike)
    rate = (shared - agreed).sum(axis=1) / np.maximum(with_others, 1)
    for side in (first, second):
        np.minimum.at(rate, side[~is_alike], (differences / items)[~is_alike])
    cast = np.bincount(annotations.annotator, minlength=people)
    own = sparse.csr_array((np.ones(votes), (annotations.annotator, answer)), shape=(people, kinds))
    varying = 1 - (own * own).sum(axis=1) / np.maximum(cast, 1) ** 2
    rate = np.minimum(np.maximum(rate, MIN_DISAGREEMENT), varying) * is_named
    is_same = is_alike & (items * np.minimum(rate[first], rate[second]) > needed)

    links = (np.ones(is_same.sum()), (first[is_same], second[is_same]))
    _, voter = connected_components(sparse.csr_array(links, shape=(people, people)), directed=False)
    busiest_first = np.argsort(-cast, kind="stable")
    return busiest_first[np.unique(voter[busiest_first], return_index=True)[1]][voter]


def counted_once(annotations: Annotations, original: np.ndarray) -> Annotations:
    """Return the annotations with duplicates' votes merged into one, under the original's name."""
    if (original == np.arange(len(original))).all():
        return annotations
    voter = original[annotations.annotator]
    kept = np.bincount(original, minlength=len(original))[voter] == 1
    kept[np.unique(annotations.item * len(original) + voter, return_index=True)[1]] = True
    return replace(annotations, annotator=voter).of_votes(kept)

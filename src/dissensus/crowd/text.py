"""The quick text models: ridge regressions on character n-grams and on frozen embeddings.

They are cross-fitted. An item's score comes from a model of the other folds, and copies of a
text share a fold, so neither its own votes nor its copies' reach its prior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from dissensus import progress
from dissensus.data.annotations import Item
from dissensus.data.placement import ByContent

PENALTY = 4.0
READ_CHARACTERS = 1000  # of each field
MANY_ITEMS = 20_000  # from here on, five folds are as good as ten


@dataclass(frozen=True)
class Lesson:
    """What the text models learn from."""

    targets: np.ndarray  # (items, axes): each item's mean coded vote, corrected for who voted
    weights: np.ndarray  # (items,) 0 without a vote


# Gives cross-fitted scores, shaped like the targets, for each model that it holds.
TextModel = Callable[[Lesson], list[np.ndarray]]
Embed = Callable[[list[str]], np.ndarray]


class Ridges:
    def __init__(self, items: Sequence[Item], embed: Embed | None) -> None:
        """Without `embed`, only the n-grams are read."""
        fields = [
            [text[:READ_CHARACTERS] for text in field]
            for field in zip(*(item.text for item in items), strict=True)
        ]
        self.features: list[Any] = []
        if embed is not None:
            self.features.append(np.hstack([normalize(_centred(embed(field))) for field in fields]))
        self.features.append(sparse.hstack([_ngrams(field) for field in fields], format="csr"))
        for features in self.features:
            features /= len(fields) ** 0.5
        self.folds = ByContent(items).folds(10 if len(items) < MANY_ITEMS else 5)

    def __call__(self, lesson: Lesson) -> list[np.ndarray]:
        folds = np.unique(self.folds)
        scores = [np.zeros(lesson.targets.shape) for _ in self.features]
        with progress.steps("Learning from the texts", len(folds)) as advance:
            for fold in folds:
                held_out = self.folds == fold
                taught = ~held_out & (lesson.weights > 0)
                if taught.any():
                    for features, score in zip(self.features, scores, strict=True):
                        score[held_out] = _ridge(features, lesson, taught, held_out)
                advance(1)
        return scores


def _ridge(features: Any, lesson: Lesson, taught: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    weights = lesson.weights[taught]
    # The mean stays out of the scores: that of the other folds falls as this fold's rises.
    targets = lesson.targets[taught] - np.average(lesson.targets[taught], axis=0, weights=weights)
    model = Ridge(PENALTY, fit_intercept=False, tol=1e-2, copy_X=False)
    model.fit(features[taught], targets.astype(np.float32), weights.astype(np.float32))
    return model.predict(features[held_out]).reshape(held_out.sum(), -1)


def _ngrams(texts: list[str]) -> sparse.csr_matrix:
    hashing = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        n_features=2**18,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    counts = hashing.transform(texts)
    recurring = counts.getnnz(axis=0) > 1
    recurring[0] = True  # a matrix needs a column, even if no n-gram recurs
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, recurring])


def _centred(vectors: np.ndarray) -> np.ndarray:
    return vectors - vectors.mean(axis=0)

"""The default text models: ridge regressions on character n-grams and on frozen embeddings.

They are cross-fitted. An item's score comes from a model of the other folds, and copies of a
text share a fold, so neither its own votes nor its copies' reach its prior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from dissensus import progress
from dissensus.baselines.linear.ngrams import hashed_ngrams
from dissensus.baselines.linear.ridge import cross_fitted, ridge
from dissensus.data.annotations import Item
from dissensus.data.placement import ByContent

PENALTY = 4.0
MANY_ITEMS = 20_000  # from here on, five folds are as good as ten


@dataclass(frozen=True)
class RegressionTargets:
    """The values and sample weights that the text models are fitted to."""

    values: np.ndarray  # (items, axes): each item's mean coded vote, corrected for who voted
    weights: np.ndarray  # (items,) 0 without a vote


# Gives cross-fitted scores, shaped like the targets, for each model that it holds.
TextModel = Callable[[RegressionTargets], list[np.ndarray]]
Embed = Callable[[list[str]], np.ndarray]


class RidgeTextModel:
    def __init__(self, items: Sequence[Item], embed: Embed | None) -> None:
        """Compute the features. Without `embed`, they are the n-grams alone."""
        fields = list(map(list, zip(*(item.text for item in items), strict=True)))
        self.features: list[Any] = []
        if embed is not None:
            self.features.append(np.hstack([normalize(_centred(embed(field))) for field in fields]))
        self.features.append(
            sparse.hstack([hashed_ngrams(field) for field in fields], format="csr")
        )
        for features in self.features:
            features /= len(fields) ** 0.5
        self.folds = ByContent(items).folds(10 if len(items) < MANY_ITEMS else 5)

    def __call__(self, targets: RegressionTargets) -> list[np.ndarray]:
        steps = len(self.features) * len(np.unique(self.folds))
        with progress.steps("Learning from the texts", steps) as advance:

            def fit(features: Any, rows: np.ndarray) -> np.ndarray:
                advance(1)
                return _ridge(features, targets, rows & (targets.weights > 0))

            return [cross_fitted(own, self.folds, partial(fit, own)) for own in self.features]


def _ridge(features: Any, targets: RegressionTargets, rows: np.ndarray) -> np.ndarray:
    values, weights = targets.values[rows], targets.weights[rows]
    if not rows.any():
        return np.zeros((features.shape[1] + 1, values.shape[1]))
    # The mean stays out of the scores: that of the other folds falls as this fold's rises.
    centred = (values - np.average(values, axis=0, weights=weights)).astype(np.float32)
    quick = {"fit_intercept": False, "tol": 1e-2, "copy_X": False}
    return ridge(features[rows], centred, PENALTY, weights.astype(np.float32), **quick)


def _centred(vectors: np.ndarray) -> np.ndarray:
    return vectors - vectors.mean(axis=0)

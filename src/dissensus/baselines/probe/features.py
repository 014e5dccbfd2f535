"""Low-dimensional features of a text, few enough to fit a head on a few hundred items.

A pretrained classifier's logits are used as they are. Each high-dimensional block (an encoder's
states, or a field's n-grams) is reduced by a ridge regression on the training labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from dissensus import progress
from dissensus.baselines.linear.ngrams import Ngrams
from dissensus.baselines.linear.regression import apply
from dissensus.baselines.linear.ridge import cross_fitted, ridge
from dissensus.data.inputs import Text
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder

FOLDS = 5
RIDGE_PENALTY = 1.0  # for a block whose total variance is 1


class RawFeatures(NamedTuple):
    logits: list[np.ndarray]
    states: list[np.ndarray]
    ngrams: list[Any]
    truncated: int


@dataclass
class Features:
    encoders: list[FrozenEncoder]
    ngrams: Ngrams
    # Each block's ridge weights, then the standardisation. All are shaped (inputs + 1, outputs).
    weights: list[np.ndarray] = field(default_factory=list)

    def fit(self, texts: Sequence[Text], targets: np.ndarray, seed: int) -> np.ndarray:
        """Fit the regressions, and return the training texts' out-of-fold features.

        With in-sample features, the head would rely too much on blocks that overfit.
        """
        raw = self._raw(texts, ArrayCache())
        splitter, folds = (
            KFold(min(FOLDS, len(texts)), shuffle=True, random_state=seed),
            np.zeros(len(texts)),
        )
        for fold, (_, held) in enumerate(splitter.split(targets)):
            folds[held] = fold
        columns = list(raw.logits)
        with progress.steps("Fitting", len(raw.states + raw.ngrams)) as advance:
            for block in raw.states + raw.ngrams:
                fit = partial(_ridge, block, targets)
                columns.append(cross_fitted(block, folds, fit))
                self.weights.append(fit(np.full(len(texts), True)))
                advance(1)
        scaler = StandardScaler().fit(np.hstack(columns))
        self.weights.append(np.vstack([np.diag(1 / scaler.scale_), -scaler.mean_ / scaler.scale_]))
        return apply(np.hstack(columns), self.weights[-1])

    def __call__(self, texts: Sequence[Text], cache: ArrayCache | None) -> tuple[np.ndarray, int]:
        """Return the texts' features, and the number of texts that were truncated."""
        raw = self._raw(texts, cache)
        narrowed = map(apply, raw.states + raw.ngrams, self.weights)
        return apply(np.hstack([*raw.logits, *narrowed]), self.weights[-1]), raw.truncated

    def truncated(self, texts: Sequence[Text]) -> int:
        return max((each(texts, ArrayCache()).truncated for each in self.encoders), default=0)

    def _raw(self, texts: Sequence[Text], cache: ArrayCache | None) -> RawFeatures:
        frozen = [encoder(texts, cache) for encoder in self.encoders]
        return RawFeatures(
            logits=[_with_probabilities(each.logits.astype(float)) for each in frozen],
            states=[each.states.astype(float) for each in frozen],
            ngrams=[self.ngrams(strings) for strings in zip(*texts, strict=True)],
            truncated=max((each.truncated for each in frozen), default=0),
        )


def _with_probabilities(logits: np.ndarray) -> np.ndarray:
    """Append probabilities to logits. Unlike logits they saturate, as ratings do."""
    return np.hstack([logits, softmax(logits, axis=1)]) if logits.shape[1] > 1 else logits


def _ridge(block: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Fit a ridge regression whose penalty is proportional to the block's total variance."""
    variance = StandardScaler(with_mean=False).fit(block[rows]).var_.sum()
    return ridge(block[rows], targets[rows], RIDGE_PENALTY * (variance or 1.0))

"""From a text to a few numbers, which is all that a few hundred items can weigh.

A classifier's logits are few already. Anything wide (a model's states, or a field's n-grams)
is narrowed by a ridge regression on the items' labels.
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
RIDGE_PENALTY = 1.0  # for rows whose length is about 1


class RawFeatures(NamedTuple):
    logits: list[np.ndarray]
    states: list[np.ndarray]
    ngrams: list[Any]
    truncated: int


@dataclass
class Features:
    encoders: list[FrozenEncoder]
    ngrams: Ngrams
    # Weights shaped (inputs + 1, outputs): each wide block's, then those that standardise it all.
    weights: list[np.ndarray] = field(default_factory=list)

    def fit(self, texts: Sequence[Text], targets: np.ndarray, seed: int) -> np.ndarray:
        """Returns the texts' own features, each from regressions that did not see it.

        Otherwise the head would trust a wide block for what it has learnt by heart.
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
        """With the number of texts that were cut."""
        raw = self._raw(texts, cache)
        narrowed = map(apply, raw.states + raw.ngrams, self.weights)
        return apply(np.hstack([*raw.logits, *narrowed]), self.weights[-1]), raw.truncated

    def truncated(self, texts: Sequence[Text]) -> int:
        return max((each(texts, ArrayCache()).truncated for each in self.encoders), default=0)

    def _raw(self, texts: Sequence[Text], cache: ArrayCache | None) -> RawFeatures:
        frozen = [encoder(texts, cache) for encoder in self.encoders]
        return RawFeatures(
            logits=[_with_chances(each.logits.astype(float)) for each in frozen],
            states=[each.states.astype(float) for each in frozen],
            ngrams=[self.ngrams(strings) for strings in zip(*texts, strict=True)],
            truncated=max((each.truncated for each in frozen), default=0),
        )


def _with_chances(logits: np.ndarray) -> np.ndarray:
    """A probability levels off where a logit runs on, and so do annotators."""
    return np.hstack([logits, softmax(logits, axis=1)]) if logits.shape[1] > 1 else logits


def _ridge(block: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The penalty follows the block's total variance, so that its unit does not matter."""
    variance = StandardScaler(with_mean=False).fit(block[rows]).var_.sum()
    return ridge(block[rows], targets[rows], RIDGE_PENALTY * (variance or 1.0))

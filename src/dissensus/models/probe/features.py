"""From a text to a few numbers, which is all that a few hundred items can weigh.

A classifier's logits are few already. Anything wide (a model's states, or a field's n-grams)
is narrowed by a ridge regression on the items' labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.encoder.cache import ArrayCache
from dissensus.encoder.lending import Lender
from dissensus.models.grams import Grams
from dissensus.models.regression import apply

FOLDS = 5
RIDGE_PENALTY = 1.0  # for rows whose length is about 1


class Raw(NamedTuple):
    logits: list[np.ndarray]
    states: list[np.ndarray]
    grams: list[Any]
    truncated: int


@dataclass
class Features:
    lenders: list[Lender]
    grams: Grams
    # Weights shaped (inputs + 1, outputs): each wide block's, then those that standardise it all.
    weights: list[np.ndarray] = field(default_factory=list)

    def fit(self, texts: Sequence[Text], targets: np.ndarray, seed: int) -> np.ndarray:
        """Returns the texts' own features, each from regressions that did not see it.

        Otherwise the head would trust a wide block for what it has learnt by heart.
        """
        raw = self._raw(texts, ArrayCache())
        folds = list(KFold(min(FOLDS, len(texts)), shuffle=True, random_state=seed).split(targets))
        columns = list(raw.logits)
        with progress.steps("Fitting", len(raw.states + raw.grams)) as advance:
            for block in raw.states + raw.grams:
                narrowed = np.zeros_like(targets, dtype=float)
                for learnt, held in folds:
                    narrowed[held] = apply(block[held], _ridge(block[learnt], targets[learnt]))
                columns.append(narrowed)
                self.weights.append(_ridge(block, targets))
                advance(1)
        scaler = StandardScaler().fit(np.hstack(columns))
        self.weights.append(np.vstack([np.diag(1 / scaler.scale_), -scaler.mean_ / scaler.scale_]))
        return apply(np.hstack(columns), self.weights[-1])

    def __call__(self, texts: Sequence[Text], cache: ArrayCache | None) -> tuple[np.ndarray, int]:
        """With the number of texts that were cut."""
        raw = self._raw(texts, cache)
        narrowed = map(apply, raw.states + raw.grams, self.weights)
        return apply(np.hstack([*raw.logits, *narrowed]), self.weights[-1]), raw.truncated

    def _raw(self, texts: Sequence[Text], cache: ArrayCache | None) -> Raw:
        lent = [lender(texts, cache) for lender in self.lenders]
        return Raw(
            logits=[_with_chances(each.logits) for each in lent],
            states=[each.states for each in lent],
            grams=[self.grams(strings) for strings in zip(*texts, strict=True)],
            truncated=max((each.truncated for each in lent), default=0),
        )


def _with_chances(logits: np.ndarray) -> np.ndarray:
    """A probability levels off where a logit runs on, and so do annotators."""
    return np.hstack([logits, softmax(logits, axis=1)]) if logits.shape[1] > 1 else logits


def _ridge(block: Any, targets: np.ndarray) -> np.ndarray:
    """The penalty follows the block's total variance, so that its unit does not matter."""
    variance = StandardScaler(with_mean=False).fit(block).var_.sum()
    fitted = Ridge(RIDGE_PENALTY * (variance or 1.0)).fit(block, targets)
    return np.vstack([fitted.coef_.reshape(targets.shape[1], -1).T, fitted.intercept_])

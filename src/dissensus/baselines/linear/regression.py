"""Logistic regression on hard or soft labels, and ridge regression on numbers.

Weights are shaped (features + 1, outputs), and their last row is the bias.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.extmath import safe_sparse_dot

NEVER = -10.0  # the logit of a class that training lacks
MANY_WEIGHTS = 1_000_000  # the solver keeps some thirty copies of them
MOST_DENSE_VALUES = 40_000_000


def apply(features: Any, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def over_classes(features: Any, shares: np.ndarray, c: float, balanced: bool = False) -> np.ndarray:
    """An item is a row for each class, weighted by its share.

    Balancing helps a rare class's ranking. The bias then takes the true base rate back.
    """
    items, width = features.shape
    is_large = width > items and width * shares.shape[1] > MANY_WEIGHTS
    if is_large and np.count_nonzero(shares) * items <= MOST_DENSE_VALUES:
        return _within_the_items_span(features, shares, c, balanced)
    weights = np.zeros((width + 1, shares.shape[1]))
    totals = shares.sum(axis=0)
    present = np.flatnonzero(totals)
    weights[-1, totals == 0] = NEVER
    if len(present) < 2:
        return weights
    boost = np.ones_like(totals)
    if balanced:
        boost[present] = totals.sum() / (len(present) * totals[present])
    rows, labels = shares.nonzero()
    fitted = LogisticRegression(C=c, max_iter=300).fit(
        features[rows], labels, sample_weight=shares[rows, labels] * boost[labels]
    )
    learnt = np.vstack([fitted.coef_.T, fitted.intercept_])
    weights[:, present] = np.hstack([-learnt, learnt]) / 2 if len(present) == 2 else learnt
    weights[-1, present] -= np.log(boost[present])
    return weights


def _within_the_items_span(
    features: Any, shares: np.ndarray, c: float, balanced: bool
) -> np.ndarray:
    """The same fit with a weight for each item, not each feature, which many classes need.

    Under an L2 penalty the best weights are a sum of the items' own features.
    """
    values, vectors = np.linalg.eigh(safe_sparse_dot(features, features.T, dense_output=True))
    lengths, vectors = np.sqrt(values[values > 1e-9]), vectors[:, values > 1e-9]
    rotated = over_classes(vectors * lengths, shares, c, balanced)
    return np.vstack([features.T @ (vectors @ (rotated[:-1] / lengths[:, None])), rotated[-1]])


def for_each_label(features: Any, yeses: np.ndarray, c: float) -> np.ndarray:
    pairs = (np.column_stack([1 - yes, yes]) for yes in yeses.T)
    fits = [over_classes(features, pair, c, balanced=True) for pair in pairs]
    return np.column_stack([weights[:, 1] - weights[:, 0] for weights in fits])


def for_numbers(features: Any, targets: np.ndarray, c: float) -> np.ndarray:
    """Fit a ridge regression whose penalty is 1 / c."""
    fitted = Ridge(1 / c).fit(features, targets[:, 0])
    return np.append(fitted.coef_, fitted.intercept_)[:, None]


REGRESSIONS: dict[str, Any] = {  # by the task's link function
    "softmax": over_classes,
    "logistic": for_each_label,
    "identity": for_numbers,
}

"""Logistic regression on hard or soft labels, and ridge regression on numbers.

Weights are shaped (features + 1, outputs), and their last row is the bias.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.extmath import safe_sparse_dot

ABSENT_CLASS_LOGIT = -10.0
MANY_WEIGHTS = 1_000_000  # L-BFGS keeps about thirty copies of the weights
MAX_DENSE_VALUES = 40_000_000


def apply(features: Any, weights: np.ndarray) -> np.ndarray:
    """Return a linear model's outputs."""
    return features @ weights[:-1] + weights[-1]


def fit_softmax(features: Any, shares: np.ndarray, c: float, balanced: bool = False) -> np.ndarray:
    """Fit a softmax regression to soft labels, with inverse regularisation strength `c`.

    An item becomes one row for each class, weighted by that class's share. `balanced` weights the
    classes equally, which improves the ranking of a rare one; the bias then restores the base rate.
    """
    items, width = features.shape
    is_large = width > items and width * shares.shape[1] > MANY_WEIGHTS
    if is_large and np.count_nonzero(shares) * items <= MAX_DENSE_VALUES:
        return _fit_dual(features, shares, c, balanced)
    weights = np.zeros((width + 1, shares.shape[1]))
    totals = shares.sum(axis=0)
    present = np.flatnonzero(totals)
    weights[-1, totals == 0] = ABSENT_CLASS_LOGIT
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


def _fit_dual(features: Any, shares: np.ndarray, c: float, balanced: bool) -> np.ndarray:
    """Solve the dual problem, with a weight for each item instead of each feature.

    Under an L2 penalty the solution is the same, and with many classes it needs far less memory.
    """
    values, vectors = np.linalg.eigh(safe_sparse_dot(features, features.T, dense_output=True))
    lengths, vectors = np.sqrt(values[values > 1e-9]), vectors[:, values > 1e-9]
    rotated = fit_softmax(vectors * lengths, shares, c, balanced)
    return np.vstack([features.T @ (vectors @ (rotated[:-1] / lengths[:, None])), rotated[-1]])


def fit_one_vs_rest(features: Any, yeses: np.ndarray, c: float) -> np.ndarray:
    """Fit one class-balanced logistic regression for each label."""
    pairs = (np.column_stack([1 - yes, yes]) for yes in yeses.T)
    fits = [fit_softmax(features, pair, c, balanced=True) for pair in pairs]
    return np.column_stack([weights[:, 1] - weights[:, 0] for weights in fits])


def ridge(
    features: Any, targets: np.ndarray, penalty: float, weights: Any = None, **solver: Any
) -> np.ndarray:
    """Fit a ridge regression, with optional sample `weights` and scikit-learn's arguments."""
    fitted = Ridge(penalty, **solver).fit(features, targets, weights)
    slopes = fitted.coef_.reshape(targets.shape[1], -1).T
    return np.insert(slopes, len(slopes), fitted.intercept_, axis=0)


def cross_fitted(
    features: Any, folds: np.ndarray, fit: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return out-of-fold predictions. `fit` returns the weights for a mask of training rows."""
    scores = [apply(features[folds == fold], fit(folds != fold)) for fold in np.unique(folds)]
    return np.vstack(scores, dtype=float)[np.argsort(np.argsort(folds, kind="stable"))]


REGRESSIONS: dict[str, Any] = {  # by the task's link function
    "softmax": fit_softmax,
    "logistic": fit_one_vs_rest,
    "identity": lambda features, targets, c: ridge(features, targets, 1 / c),
}

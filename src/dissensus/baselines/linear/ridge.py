"""Ridge regression and cross-fitting. Weights are shaped (features + 1, outputs), bias last."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from dissensus.baselines.linear.regression import apply


def ridge(
    features: Any, targets: np.ndarray, penalty: float, weights: Any = None, **solver: Any
) -> np.ndarray:
    fitted = Ridge(penalty, **solver).fit(features, targets, weights)
    slopes = fitted.coef_.reshape(targets.shape[1], -1).T
    return np.vstack(
        [slopes, np.broadcast_to(fitted.intercept_, slopes.shape[1])], dtype=slopes.dtype
    )


def cross_fitted(
    features: Any, folds: np.ndarray, fit: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return out-of-fold predictions. `fit` returns the weights for a mask of training rows."""
    scores = [apply(features[folds == fold], fit(folds != fold)) for fold in np.unique(folds)]
    return np.vstack(scores, dtype=float)[np.argsort(np.argsort(folds, kind="stable"))]

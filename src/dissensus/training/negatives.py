"""Hard negative mining: `training.hard_negatives`.

If the epochs cannot hold every negative, a cross-validated TF-IDF regression scores them. They are
then sampled by those scores, so that most of the easy ones are left out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from dissensus.encoder.tokens import ID
from dissensus.training.batches import TrainingSteps

FOLDS = 5
TEMPERATURE = 0.7  # a negative's weight in the draw is its odds, to the power of 1 / this


def with_hard_negatives(steps: TrainingSteps, epochs: int) -> TrainingSteps:
    """Keep only as many of the main view's negatives as `epochs` epochs will draw."""
    name, view = next(iter(steps.views.items()))
    if not view.per_epoch:
        return steps
    count = view.per_epoch * epochs
    kept = hardest(view.tokens, view.positives, view.sampled_rows, count, steps.seed)
    return replace(steps, views={**steps.views, name: replace(view, sampled_rows=kept)})


def hardest(
    texts: Sequence[np.ndarray], positives: np.ndarray, negatives: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Sample `count` of the rows in `negatives`. `texts` holds every row's tokens."""
    if count >= len(negatives) or min(len(positives), len(negatives)) < FOLDS:
        return negatives
    rows = np.union1d(positives, negatives)
    vectorizer = TfidfVectorizer(
        ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\d+"
    )
    features = vectorizer.fit_transform(" ".join(map(str, texts[row][:, ID])) for row in rows)
    model = LogisticRegression(C=3, solver="liblinear", class_weight="balanced")
    is_positive = np.isin(rows, positives)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    scores = cross_val_predict(model, features, is_positive, cv=folds, method="decision_function")
    noise = TEMPERATURE * np.random.default_rng(seed).gumbel(size=len(negatives))
    return np.sort(negatives[np.argsort(-(scores[~is_positive] + noise))[:count]])

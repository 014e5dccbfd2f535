"""`training.hard_negatives`: which negatives to train on, where the epochs cannot hold them all.

A regression on TF-IDF scores each text without having learnt from it. Negatives are then drawn by
those scores, so that the obvious ones are mostly, but not all, left out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from dissensus.encoder.tokens import ID
from dissensus.training.batches import Batches

FOLDS = 5
TEMPERATURE = 0.7  # a negative's weight in the draw is its odds, to the power of 1 / this


def with_hard_negatives(batches: Batches, epochs: int) -> Batches:
    """The main view keeps only as many negatives as those epochs have turns for."""
    name, view = next(iter(batches.views.items()))
    if not view.per_epoch:
        return batches
    kept = hardest(view.tokens, view.positives, view.in_turn, view.per_epoch * epochs, batches.seed)
    return replace(batches, views={**batches.views, name: replace(view, in_turn=kept)})


def hardest(
    texts: Sequence[np.ndarray], positives: np.ndarray, negatives: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """`count` of the rows `negatives`. `texts` has every row's tokens."""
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

"""python -m benchmarks.thresholds [KEY=VALUE...]: three ways to choose a threshold, on LeWiDi.

The test sets are not read. A fifth of train and validation stands in for them, five times
over, and the model is TF-IDF, since cross-validation multiplies the cost of any other by six.
"""

import sys
from statistics import mean

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

from benchmarks.inputs import load_settings
from benchmarks.measure import table
from benchmarks.paper_table import SETS
from dissensus.baselines.linear.tfidf import Ngrams
from dissensus.data.corpora import read_corpus
from dissensus.data.inputs import joined
from dissensus.data.splits import VALIDATION_SHARE, own_split
from dissensus.tasks.scoring.calibration import fit_decisions, metric_curve

WAYS = ("best F1 on validation", "best expected F1 on validation", "best F1 in 5-fold CV")


def peak(scores: np.ndarray, gold: np.ndarray) -> float:
    return scores[metric_curve("macro_f1", gold, scores, scores).argmax()]


def each_way(texts: list[str], gold: np.ndarray) -> np.ndarray:
    features, model = Ngrams().learn(texts), LogisticRegression(class_weight="balanced")
    found = []
    for rest, held in StratifiedKFold(5, shuffle=True, random_state=0).split(texts, gold):
        pooled = cross_val_predict(model, features[rest], gold[rest], method="decision_function")
        train, validation = train_test_split(
            rest, test_size=VALIDATION_SHARE, stratify=gold[rest], random_state=0
        )
        scores = model.fit(features[train], gold[train]).decision_function(features)
        fitted = fit_decisions(scores[validation, None], gold[validation, None], "macro_f1")
        decided = (
            scores[held] > peak(scores[validation], gold[validation]),
            expit(fitted.scaled(scores[held])) > np.array(fitted.threshold),
            scores[held] > peak(pooled, gold[rest]),
        )
        found.append([f1_score(gold[held], yes, average="macro") for yes in decided])
    return np.mean(found, axis=0)


def main(more: list[str]) -> None:
    columns = []
    for name in SETS:
        split = own_split(read_corpus(load_settings([f"data={name}", *more]).data))
        parts = split.train, split.validation
        texts = [joined(text) for part in parts for text in part.texts()]
        gold = [label for part in parts for label in part.column("disagreement")]
        columns.append(each_way(texts, np.array(gold)))
    rows = zip(WAYS, np.transpose(columns), strict=True)
    table(
        ["threshold", *SETS.values(), "mean"],
        [[way, *(f"{one:.3f}" for one in (*own, mean(own)))] for way, own in rows],
    )


if __name__ == "__main__":
    main(sys.argv[1:])

"""`model=tfidf`: logistic regression on word 1–2-grams and character 2–5-grams."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from dissensus import progress
from dissensus.scoring.calibration import (
    Decision,
    class_predictions,
    class_shares,
    decide,
    fit_decisions,
    fit_sharpness,
)
from dissensus.errors import DissensusError
from dissensus.files import read_json, write_json
from dissensus.models import Job, Model
from dissensus.kinds.prediction import Explanation, Prediction, Word
from dissensus.kinds.task import Task
from dissensus.data.words import word_spans

STRENGTHS = (0.3, 1.0, 3.0, 10.0)  # scikit-learn's C, chosen on validation
MOST_FEATURES = 200_000
NEVER = -10.0  # the logit of a class that training lacks
WORD = r"\w+"
GRAMS = (
    {"ngram_range": (1, 2), "token_pattern": WORD},
    {"ngram_range": (2, 5), "analyzer": "char_wb"},
)


class Tfidf(Model):
    explained_by = "the regression's weights"

    def __init__(self, task: Task, vocabularies: Sequence[list[str] | None] = (None, None)) -> None:
        self.task = task
        self.vectorisers = [
            TfidfVectorizer(**own, sublinear_tf=True, max_features=MOST_FEATURES, vocabulary=known)
            for own, known in zip(GRAMS, vocabularies, strict=True)
        ]
        self.weights = np.empty(0)  # (features + 1, outputs); the last row is the bias
        self.decisions: list[Decision] = []
        self.sharpness = self.strength = 1.0

    @classmethod
    def _fit(cls, job: Job) -> tuple[Self, list[Prediction]]:
        task, model = job.task, cls(job.task)
        train = task.labelled(job.train)
        try:
            parts = [one.fit_transform(task.texts(train)) for one in model.vectorisers]
        except ValueError:
            raise DissensusError("No training text has a word. Check the text column.") from None
        features, held = sparse.hstack(parts, "csr"), model._features(task.texts(job.validation))
        targets, gold = (model._targets(task.gold(views)) for views in (train, job.validation))
        candidates = {}
        with progress.steps("Fitting", len(STRENGTHS)) as advance:
            for strength in STRENGTHS:
                candidates[strength] = model._regression(features, targets, strength)
                advance(1)
        model.strength = max(
            STRENGTHS, key=lambda c: model._quality(_apply(held, candidates[c]), gold)
        )
        model.weights = candidates[model.strength]
        logits = _apply(held, model.weights)
        if task.yes_no:
            model.decisions = fit_decisions(logits, gold, task.metric)
        else:
            model.sharpness = fit_sharpness(logits, gold)
        return model, model._read(logits)

    def _targets(self, gold: list[Any]) -> np.ndarray:
        if self.task.yes_no:
            return np.array(gold, dtype=float).reshape(len(gold), -1)
        return class_shares(gold, self.task.classes)

    def _regression(self, features: Any, targets: np.ndarray, strength: float) -> np.ndarray:
        if not self.task.yes_no:
            return _softmax_regression(features, targets, strength, balanced=False)
        pairs = (np.column_stack([1 - yes, yes]) for yes in targets.T)
        fits = [_softmax_regression(features, pair, strength, balanced=True) for pair in pairs]
        return np.column_stack([weights[:, 1] - weights[:, 0] for weights in fits])

    def _quality(self, logits: np.ndarray, gold: np.ndarray) -> float:
        if not self.task.yes_no:
            return (gold * log_softmax(fit_sharpness(logits, gold) * logits, axis=1)).sum()
        pairs = zip(gold.T, logits.T, strict=True)
        return sum(average_precision_score(yes, scores) for yes, scores in pairs if yes.any())

    def _features(self, texts: Sequence[str]) -> Any:
        return sparse.hstack([one.transform(texts) for one in self.vectorisers], "csr")

    def _predict(self, texts: list[str]) -> list[Prediction]:
        return self._read(_apply(self._features(texts), self.weights))

    def _read(self, logits: np.ndarray) -> list[Prediction]:
        if self.task.yes_no:
            return decide(logits, self.decisions, self.task.kind == "binary")
        return class_predictions(self.sharpness * logits, self.task.classes)

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        """Each n-gram's part of the logit is spread over the characters where it occurs."""
        row = self._features([text])
        parts = dict(zip(row.indices, row.data * self.weights[row.indices, label], strict=True))
        words, characters = self.vectorisers
        tokens = list(re.finditer(WORD, text))
        found = [
            (
                words.vocabulary_.get(" ".join(one[0].lower() for one in gram)),
                gram[0].start(),
                gram[-1].end(),
            )
            for gram in [*zip(tokens, strict=True), *pairwise(tokens)]
        ]
        grams_of, offset = characters.build_analyzer(), len(words.vocabulary_)
        found += [
            (offset + characters.vocabulary_[gram], *piece.span())
            for piece in re.finditer(r"\S+", text)
            for gram in grams_of(piece[0])
            if gram in characters.vocabulary_
        ]
        repeats, leans = Counter(feature for feature, _, _ in found), np.zeros(len(text))
        for feature, start, end in found:
            leans[start:end] += parts.get(feature, 0.0) / repeats[feature] / (end - start)
        return Explanation([Word(a, b, float(leans[a:b].sum())) for a, b in word_spans(text)])

    def _details(self) -> dict[str, Any]:
        return {"C": self.strength, "thresholds": [one.threshold for one in self.decisions]}

    def _save(self, folder: Path) -> dict[str, Any]:
        arrays = {f"idf{number}": one.idf_ for number, one in enumerate(self.vectorisers)}
        save_file(
            {**arrays, "weights": np.ascontiguousarray(self.weights)},
            folder / "weights.safetensors",
        )
        vocabularies = [one.get_feature_names_out().tolist() for one in self.vectorisers]
        write_json(folder / "vocabularies.json", vocabularies)
        return {"decisions": [asdict(one) for one in self.decisions], "sharpness": self.sharpness}

    @classmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        model = cls(task, read_json(folder / "vocabularies.json"))
        arrays = load_file(folder / "weights.safetensors")
        for number, vectoriser in enumerate(model.vectorisers):
            vectoriser.idf_ = arrays[f"idf{number}"]
        model.weights, model.sharpness = arrays["weights"], state["sharpness"]
        model.decisions = [Decision(**one) for one in state["decisions"]]
        return model


def _apply(features: Any, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _softmax_regression(
    features: Any, shares: np.ndarray, strength: float, balanced: bool
) -> np.ndarray:
    """Weights for hard or soft labels: an item is a row for each class, weighted by its share.

    Balancing helps a rare class's ranking. The bias then takes the true base rate back.
    """
    weights = np.zeros((features.shape[1] + 1, shares.shape[1]))
    totals = shares.sum(axis=0)
    present = np.flatnonzero(totals)
    weights[-1, totals == 0] = NEVER
    if len(present) < 2:
        return weights
    boost = (
        totals.sum() / (len(present) * totals.clip(min=1e-9)) if balanced else np.ones_like(totals)
    )
    rows, labels = shares.nonzero()
    fitted = LogisticRegression(C=strength, max_iter=300).fit(
        features[rows], labels, sample_weight=shares[rows, labels] * boost[labels]
    )
    found = np.vstack([fitted.coef_.T, fitted.intercept_])
    weights[:, present] = np.hstack([-found, found]) / 2 if len(present) == 2 else found
    weights[-1, present] -= np.log(boost[present])
    return weights

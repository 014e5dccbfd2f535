"""`model=tfidf`: a linear model on TF-IDF of word 1–2-grams and character 2–5-grams."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from dissensus import progress
from dissensus.baselines.linear.ngrams import LONGEST, SHORTEST, Ngrams
from dissensus.baselines.linear.regression import REGRESSIONS, apply
from dissensus.data.inputs import Text, joined
from dissensus.data.words import TERMS, word_spans
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.tasks.prediction import Explanation, Prediction, Word
from dissensus.tasks.task import Task

C_VALUES = (0.3, 1.0, 3.0, 10.0)  # the inverse of the penalty, chosen on validation
FORMAT_1_TERMS = re.compile(r"\w+")  # the oldest models did not segment Chinese or Thai


class Tfidf(Estimator):
    explained_by = "the regression's weights"

    def __init__(self, task: Task, grams: Ngrams) -> None:
        self.task, self.grams = task, grams
        self.weights = np.empty(0)  # (features + 1, outputs); the last row is the bias
        self.c = 1.0

    @classmethod
    def fit(cls, job: Job) -> Self:
        task, model = job.task, cls(job.task, Ngrams())
        train, regression = task.labelled(job.train), REGRESSIONS[str(task.link)]
        features = model.grams.learn([joined(text) for text in task.texts(train)])
        held = model.features(task.texts(job.validation))
        targets, gold = (task.targets(task.gold(part)) for part in (train, job.validation))
        best = None
        with progress.steps("Fitting", len(C_VALUES)) as advance:
            for c in C_VALUES:
                weights = regression(features, targets, c)
                quality = task.quality(apply(held, weights), gold)
                if best is None or quality > best:
                    best, model.c, model.weights = quality, c, weights
                del weights  # with many classes they are large
                advance(1)
        model.validation_outputs = Outputs(apply(held, model.weights))
        return model

    def features(self, texts: Sequence[Text]) -> Any:
        return self.grams([joined(text) for text in texts])

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return Outputs(apply(self.features(texts), self.weights))

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Divide each n-gram's contribution to the logit among the characters that it covers."""
        row, string = self.features([text]), joined(text)
        parts = dict(zip(row.indices, row.data * self.weights[row.indices, label], strict=True))
        words, characters = self.grams.vectorisers
        tokens = list(self.grams.terms.finditer(string))
        occurrences = [
            (
                words.vocabulary_.get(" ".join(token[0].lower() for token in gram)),
                gram[0].start(),
                gram[-1].end(),
            )
            for gram in [*zip(tokens, strict=True), *pairwise(tokens)]
        ]
        occurrences += [
            (len(words.vocabulary_) + characters.vocabulary_[gram], start, end)
            for gram, start, end in _character_grams(string)
            if gram in characters.vocabulary_
        ]
        repeats, leans = Counter(feature for feature, _, _ in occurrences), np.zeros(len(string))
        for feature, start, end in occurrences:
            leans[start:end] += parts.get(feature, 0.0) / repeats[feature] / (end - start)
        return Explanation([Word(a, b, float(leans[a:b].sum())) for a, b in word_spans(string)])

    def details(self) -> dict[str, Any]:
        return {"C": self.c}

    def save(self, folder: Path) -> dict[str, Any]:
        arrays = {**self.grams.save(folder), "weights": np.ascontiguousarray(self.weights)}
        save_file(arrays, folder / "weights.safetensors")
        return {"splits_unspaced": self.grams.terms is TERMS}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        terms = TERMS if state.get("splits_unspaced") else FORMAT_1_TERMS
        arrays = load_file(folder / "weights.safetensors")
        model = cls(task, Ngrams.load(folder, arrays, terms))
        model.weights = arrays["weights"]
        return model


def _character_grams(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield scikit-learn's `char_wb` n-grams, each with its start and end in the text."""
    for piece in re.finditer(r"\S+", text):
        padded, (first, after) = f" {piece[0].lower()} ", piece.span()
        for size in range(SHORTEST, LONGEST + 1):
            for offset in range(len(padded) - size + 1):
                start = min(first + max(offset - 1, 0), after - 1)
                yield padded[offset : offset + size], start, min(first + offset + size - 1, after)

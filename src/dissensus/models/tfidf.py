"""`model=tfidf`: logistic regression on word 1–2-grams and character 2–5-grams."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from dissensus import progress
from dissensus.data.inputs import Text, joined
from dissensus.data.words import TERMS, word_spans
from dissensus.errors import DissensusError
from dissensus.files import read_json, write_json
from dissensus.kinds.prediction import Explanation, Prediction, Word
from dissensus.kinds.task import Task
from dissensus.models.estimator import Estimator, Job, Outputs
from dissensus.models.regression import REGRESSIONS, apply

C_VALUES = (0.3, 1.0, 3.0, 10.0)  # the inverse of the penalty, chosen on validation
MOST_FEATURES = 200_000
SHORTEST, LONGEST = 2, 5  # of the character n-grams
FORMAT_1_TERMS = re.compile(r"\w+")  # to which a sentence in Chinese is one word


class Tfidf(Estimator):
    explained_by = "the regression's weights"

    def __init__(
        self,
        task: Task,
        vocabularies: Sequence[list[str] | None] = (None, None),
        terms: Any = TERMS,
    ) -> None:
        self.task, self.terms = task, terms
        of_words = {"ngram_range": (1, 2), "tokenizer": terms.findall, "token_pattern": None}
        of_characters = {"ngram_range": (SHORTEST, LONGEST), "analyzer": "char_wb"}
        self.vectorisers = [
            TfidfVectorizer(
                **grams, sublinear_tf=True, max_features=MOST_FEATURES, vocabulary=known
            )
            for grams, known in zip([of_words, of_characters], vocabularies, strict=True)
        ]
        self.weights = np.empty(0)  # (features + 1, outputs); the last row is the bias
        self.c = 1.0

    @classmethod
    def fit(cls, job: Job) -> Self:
        task, model = job.task, cls(job.task)
        train, regression = task.labelled(job.train), REGRESSIONS[str(task.link)]
        texts = [joined(text) for text in task.texts(train)]
        try:
            parts = [vectoriser.fit_transform(texts) for vectoriser in model.vectorisers]
        except ValueError:
            raise DissensusError("No training text has a word. Check the text column.") from None
        features, held = sparse.hstack(parts, "csr"), model.features(task.texts(job.validation))
        targets, gold = (task.targets(task.gold(part)) for part in (train, job.validation))
        candidates = {}
        with progress.steps("Fitting", len(C_VALUES)) as advance:
            for c in C_VALUES:
                candidates[c] = regression(features, targets, c)
                advance(1)
        model.c = max(C_VALUES, key=lambda c: task.quality(apply(held, candidates[c]), gold))
        model.weights = candidates[model.c]
        model.validation_outputs = Outputs(apply(held, model.weights))
        return model

    def features(self, texts: Sequence[Text]) -> Any:
        strings = [joined(text) for text in texts]
        return sparse.hstack([each.transform(strings) for each in self.vectorisers], "csr")

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return Outputs(apply(self.features(texts), self.weights))

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Each n-gram's part of the logit is spread over the characters where it occurs."""
        row, string = self.features([text]), joined(text)
        parts = dict(zip(row.indices, row.data * self.weights[row.indices, label], strict=True))
        words, characters = self.vectorisers
        tokens = list(self.terms.finditer(string))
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
        arrays = {f"idf{number}": each.idf_ for number, each in enumerate(self.vectorisers)}
        arrays["weights"] = np.ascontiguousarray(self.weights)
        save_file(arrays, folder / "weights.safetensors")
        vocabularies = [each.get_feature_names_out().tolist() for each in self.vectorisers]
        write_json(folder / "vocabularies.json", vocabularies)
        return {"splits_unspaced": self.terms is TERMS}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        terms = TERMS if state.get("splits_unspaced") else FORMAT_1_TERMS
        model = cls(task, read_json(folder / "vocabularies.json"), terms)
        arrays = load_file(folder / "weights.safetensors")
        for number, vectoriser in enumerate(model.vectorisers):
            vectoriser.idf_ = arrays[f"idf{number}"]
        model.weights = arrays["weights"]
        return model


def _character_grams(text: str) -> Iterator[tuple[str, int, int]]:
    """As scikit-learn cuts them, with a space on each side of a word; and where each lies."""
    for piece in re.finditer(r"\S+", text):
        padded, (first, after) = f" {piece[0].lower()} ", piece.span()
        for size in range(SHORTEST, LONGEST + 1):
            for offset in range(len(padded) - size + 1):
                start = min(first + max(offset - 1, 0), after - 1)
                yield padded[offset : offset + size], start, min(first + offset + size - 1, after)

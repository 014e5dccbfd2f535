"""`model=tfidf`: a linear model on TF-IDF of word 1–2-grams and character 2–5-grams."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer

from dissensus import progress
from dissensus.baselines.linear.regression import REGRESSIONS, apply
from dissensus.data.inputs import Text, joined
from dissensus.data.words import TERMS, word_spans
from dissensus.errors import DissensusError
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.files import read_json, write_json
from dissensus.tasks.prediction import Explanation, Prediction, Word
from dissensus.tasks.task import Task

C_VALUES = (0.3, 1.0, 3.0, 10.0)  # the inverse of the penalty, chosen on validation
FORMAT_1_TERMS = re.compile(r"\w+")  # the oldest models did not segment Chinese or Thai
SHORTEST, LONGEST = 2, 5  # of the character n-grams


class Ngrams:
    """TF-IDF features of word and character n-grams. The regex `terms` finds the words."""

    def __init__(self, vocabularies: Sequence[Any] = (None, None), terms: Any = TERMS) -> None:
        self.terms = terms
        words = {"ngram_range": (1, 2), "tokenizer": terms.findall, "token_pattern": None}
        characters = {"ngram_range": (SHORTEST, LONGEST), "analyzer": "char_wb"}
        self.vectorisers = [
            TfidfVectorizer(**grams, sublinear_tf=True, max_features=200_000, vocabulary=known)
            for grams, known in zip([words, characters], vocabularies, strict=True)
        ]

    def learn(self, strings: Sequence[str]) -> Any:
        """Fit the vocabulary and IDF weights to the strings, and return their features."""
        try:
            return sparse.hstack([each.fit_transform(strings) for each in self.vectorisers], "csr")
        except ValueError:
            raise DissensusError("No training text has a word. Check the text column.") from None

    def __call__(self, strings: Sequence[str]) -> Any:
        return sparse.hstack([each.transform(strings) for each in self.vectorisers], "csr")

    def occurrences(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Yield the feature number, start and end of each known n-gram in a text."""
        words, characters = (each.vocabulary_ for each in self.vectorisers)
        tokens = list(self.terms.finditer(text))
        for run in [*zip(tokens, strict=True), *pairwise(tokens)]:
            if (gram := " ".join(token[0].lower() for token in run)) in words:
                yield words[gram], run[0].start(), run[-1].end()
        for piece in re.finditer(r"\S+", text):  # as scikit-learn's `char_wb` splits a text
            padded, (first, after) = f" {piece[0].lower()} ", piece.span()
            for size in range(SHORTEST, LONGEST + 1):
                for offset in range(len(padded) - size + 1):
                    if (gram := padded[offset : offset + size]) in characters:
                        start, end = first + max(offset - 1, 0), first + offset + size - 1
                        yield len(words) + characters[gram], min(start, after - 1), min(end, after)

    def save(self, folder: Path) -> dict[str, np.ndarray]:
        """Write the vocabularies, and return the IDF arrays that `load` needs."""
        vocabularies = [each.get_feature_names_out().tolist() for each in self.vectorisers]
        write_json(folder / "vocabularies.json", vocabularies)
        return {f"idf{number}": each.idf_ for number, each in enumerate(self.vectorisers)}

    @classmethod
    def load(cls, folder: Path, arrays: Mapping[str, np.ndarray], terms: Any = TERMS) -> Self:
        grams = cls(read_json(folder / "vocabularies.json"), terms)
        for number, vectoriser in enumerate(grams.vectorisers):
            vectoriser.idf_ = arrays[f"idf{number}"]
        return grams


def hashed_ngrams(texts: Sequence[str]) -> sparse.csr_matrix:
    """Return TF-IDF of hashed character 2–4-grams, which needs no vocabulary in memory."""
    raw = {"alternate_sign": False, "norm": None, "dtype": np.float32}
    hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=2**18, **raw)
    counts = hashing.transform(texts)
    recurring = counts.getnnz(axis=0) > 1
    recurring[0] = True  # a matrix needs a column, even if no n-gram recurs
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, recurring])


@dataclass(eq=False)
class Tfidf(Estimator):
    explained_by = "the regression's weights"

    task: Task
    grams: Ngrams
    weights: np.ndarray  # (features + 1, outputs); the last row is the bias
    c: float = 1.0

    @classmethod
    def fit(cls, job: Job) -> Self:
        task, grams, train = job.task, Ngrams(), job.task.labelled(job.train)
        features = grams.learn([joined(text) for text in task.texts(train)])
        held = grams([joined(text) for text in task.texts(job.validation)])
        targets, gold = (task.targets(task.gold(part)) for part in (train, job.validation))

        def candidates() -> Iterator[Any]:
            with progress.steps("Fitting", len(C_VALUES)) as advance:
                for c in C_VALUES:
                    yield cls(task, grams, REGRESSIONS[str(task.link)](features, targets, c), c)
                    advance(1)

        model = max(candidates(), key=lambda each: task.quality(apply(held, each.weights), gold))
        model.validation_outputs = Outputs(apply(held, model.weights))
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return Outputs(apply(self.grams([joined(text) for text in texts]), self.weights))

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Divide each n-gram's contribution to the logit among the characters that it covers."""
        string = joined(text)
        row, occurrences = self.grams([string]), list(self.grams.occurrences(string))
        parts = dict(zip(row.indices, row.data * self.weights[row.indices, label], strict=True))
        repeats, scores = Counter(feature for feature, _, _ in occurrences), np.zeros(len(string))
        for feature, start, end in occurrences:
            scores[start:end] += parts.get(feature, 0.0) / repeats[feature] / (end - start)
        return Explanation([Word(a, b, float(scores[a:b].sum())) for a, b in word_spans(string)])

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
        return cls(task, Ngrams.load(folder, arrays, terms), arrays["weights"])

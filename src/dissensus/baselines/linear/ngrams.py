"""TF-IDF of word 1–2-grams and character 2–5-grams."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer

from dissensus.data.words import TERMS
from dissensus.errors import DissensusError
from dissensus.files import read_json, write_json

MOST_FEATURES = 200_000
SHORTEST, LONGEST = 2, 5  # of the character n-grams


class Ngrams:
    def __init__(
        self, vocabularies: Sequence[list[str] | None] = (None, None), terms: Any = TERMS
    ) -> None:
        self.terms = terms
        of_words = {"ngram_range": (1, 2), "tokenizer": terms.findall, "token_pattern": None}
        of_characters = {"ngram_range": (SHORTEST, LONGEST), "analyzer": "char_wb"}
        self.vectorisers = [
            TfidfVectorizer(
                **grams, sublinear_tf=True, max_features=MOST_FEATURES, vocabulary=known
            )
            for grams, known in zip([of_words, of_characters], vocabularies, strict=True)
        ]

    def learn(self, strings: Sequence[str]) -> Any:
        """Fit the vocabulary and IDF weights to the strings, and return their features."""
        try:
            return sparse.hstack([each.fit_transform(strings) for each in self.vectorisers], "csr")
        except ValueError:
            raise DissensusError("No training text has a word. Check the text column.") from None

    def __call__(self, strings: Sequence[str]) -> Any:
        return sparse.hstack([each.transform(strings) for each in self.vectorisers], "csr")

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
    hashing = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        n_features=2**18,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    counts = hashing.transform(texts)
    recurring = counts.getnnz(axis=0) > 1
    recurring[0] = True  # a matrix needs a column, even if no n-gram recurs
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, recurring])

"""`model=g_minimum`: a lexicon of frequent lemmas, generalised to other words by cosine.

A lexicon word scores P(agree | word) − P(disagree | word). Any other word takes the
cosine-weighted mean of the lexicon words within ψ. A text takes its lowest non-zero score.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dissensus.baselines.constituents import selection
from dissensus.baselines.constituents.base import WordScorer
from dissensus.baselines.constituents.embedding import Embedded
from dissensus.baselines.constituents.search import Index, stored
from dissensus.data.corpus import Subset
from dissensus.data.inputs import joined
from dissensus.data.words import Span
from dissensus.errors import DissensusError
from dissensus.estimators.base import Job
from dissensus.estimators.settings import WordScorerSettings
from dissensus.tasks.task import Task

LEAST_OCCURRENCES = 10

_lemmas = lru_cache(maxsize=20_000)(selection.lemmas)  # each text is needed twice


class GMinimum(WordScorer):
    explained_by = "its lexicon's scores"
    aggregations = ("lowest_non_zero",)

    lexicon: dict[str, int]  # each lemma's entry in the index

    @classmethod
    def check(cls, settings: WordScorerSettings) -> None:
        selection.tagger()
        super().check(settings)

    def select(self, text: str) -> list[Span]:
        return list(_lemmas(text))

    def build(self, job: Job, train: Subset, values: np.ndarray) -> None:
        texts = [joined(text) for text in self.task.texts(train)]
        occurrences = Counter(lemma for text in texts for lemma in _lemmas(text).values())
        frequent = sorted(lemma for lemma, n in occurrences.items() if n >= LEAST_OCCURRENCES)
        if not frequent:
            raise DissensusError(
                f"No word occurs {LEAST_OCCURRENCES} times in the training texts, so G-Minimum "
                "has no lexicon. Add texts, or use model=constituents."
            )
        self.lexicon = {lemma: entry for entry, lemma in enumerate(frequent)}
        vectors = np.zeros((len(frequent), self.embedder.encoder.width))
        sums, seen = np.zeros((len(frequent), values.shape[1])), np.zeros((len(frequent), 1))
        for words in self.embedder(texts, self.select, "Indexing"):
            entries = self._entries(texts, words)
            known = entries >= 0
            np.add.at(vectors, entries[known], words.vectors[known])
            np.add.at(sums, entries[known], values[words.owners[known]])
            np.add.at(seen, entries[known], 1)
        scores = torch.from_numpy(sums / seen.clip(min=1)).float()
        self.index = Index(stored(vectors), scores, torch.arange(len(frequent)))

    def word_scores(self, texts: Sequence[str], words: Embedded, psis: list[float]) -> Tensor:
        queries = torch.from_numpy(words.vectors).to(self.embedder.hardware.device)
        scores, entries = (
            self.index.scores(queries, psis),
            torch.from_numpy(self._entries(texts, words)),
        )
        return torch.where((entries >= 0)[:, None, None], self.index.values[entries, None], scores)

    def _entries(self, texts: Sequence[str], words: Embedded) -> np.ndarray:
        """Return each word's entry in the lexicon, or −1 if it has none."""
        pairs = zip(words.texts, words.spans, strict=True)
        lemmas = [_lemmas(texts[position])[span] for position, spans in pairs for span in spans]
        return np.array([self.lexicon.get(lemma, -1) for lemma in lemmas], dtype=np.int64)

    def save(self, folder: Path) -> dict[str, Any]:
        return {**super().save(folder), "lexicon": self.lexicon}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        model = super().load(folder, task, state)
        model.lexicon = state["lexicon"]
        return model

"""`model=constituents` and `model=g_minimum`, which differ in the words that they index."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from safetensors.torch import load, save_file
from torch import Tensor

from dissensus.baselines.constituents import selection
from dissensus.baselines.constituents.base import WordScorer
from dissensus.baselines.constituents.embedding import Embedded
from dissensus.baselines.constituents.search import CellIndex, Index, stored
from dissensus.config.schema import Aggregation
from dissensus.data.corpus import ITEMS, Subset
from dissensus.data.inputs import Text, joined
from dissensus.data.words import Span, word_spans
from dissensus.errors import DissensusError
from dissensus.estimators.base import Job
from dissensus.estimators.settings import WordScorerSettings
from dissensus.files import read_jsonl, write_jsonl
from dissensus.tasks.prediction import Example, Explanation, Prediction
from dissensus.tasks.task import Task

EXAMPLES = 3
MAX_INDEXED_WORDS = 5_000_000
MIN_OCCURRENCES = 10

_lemmas = lru_cache(maxsize=20_000)(selection.lemmas)  # each text is needed twice


class Constituents(WordScorer):
    """A scorer that indexes every word of the training texts, with its text's label."""

    explained_by = "the votes on training texts that use the word in a similar way"
    aggregations = get_args(Aggregation)

    selection: str
    training: list[dict[str, Any]]  # each training text, with its votes
    places: Tensor  # (entries, 3): each entry's training text, start and end
    ignores_copies = False  # models of format 1 skipped a training text that equals the input

    @classmethod
    def check(cls, settings: WordScorerSettings) -> None:
        if settings.scorer.words == "pos":
            selection.tagger()
        super().check(settings)

    def select(self, text: str) -> list[Span]:
        return selection.tagged_words(text) if self.selection == "pos" else word_spans(text)

    def build(self, job: Job, train: Subset, texts: list[str], values: np.ndarray) -> None:
        self.selection = job.settings.scorer.words
        if (size := sum(len(text.split()) for text in texts)) > MAX_INDEXED_WORDS:
            raise DissensusError(
                f"The training texts have {size:,} words, and the scorer indexes "
                f"{MAX_INDEXED_WORDS:,} at most. Use fewer texts, or model=multitask."
            )
        labels = train.annotations.scale.labels
        votes = train.column("votes") if self.task.view == ITEMS else [[]] * len(texts)
        self.training = [
            {"text": text, "votes": {c: n for c, n in zip(labels, counts, strict=False) if n}}
            for text, counts in zip(texts, votes, strict=True)
        ]
        vectors, places = [], []
        for words in self.embedder(texts, self.select, "Indexing"):
            vectors.append(stored(words.vectors))
            spans = [span for in_text in words.spans for span in in_text]
            places.append(np.column_stack([words.owners, np.reshape(spans, (-1, 2))]))
        self.places = torch.from_numpy(np.concatenate(places)).long()
        if not len(self.places):
            raise DissensusError("No training text has a usable word. Check the text column.")
        owners = self.places[:, 0].clone()
        self.index = Index(torch.cat(vectors), torch.from_numpy(values)[owners], owners)
        if len(self.places) > job.settings.scorer.exact_words:
            self.index = CellIndex.of(self.index, self.embedder.hardware.device)

    def word_scores(self, words: Embedded, psis: list[float]) -> Tensor:
        return self.index.scores(self._queries(words), psis, self._excluded(words))

    def _excluded(self, words: Embedded) -> Tensor | None:
        """Return the training text that equals each word's text, if the model ignores copies."""
        if not self.ignores_copies:
            return None
        numbers = {source["text"]: number for number, source in enumerate(self.training)}
        return torch.tensor([numbers.get(text, -1) for text, _ in words.occurrences()])

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        [words] = self.embedder([joined(text)], self.select, "Explaining")
        cosines, entries = self.index.nearest(self._queries(words), EXAMPLES, self._excluded(words))
        psi = self.chosen[label].psi
        examples = [
            [self._example(entry, c, label) for c, entry in zip(*row, strict=True) if c >= psi]
            for row in zip(cosines.tolist(), entries.tolist(), strict=True)
        ]
        return Explanation(super().explain(text, prediction, label).words, examples)

    def _example(self, entry: int, cosine: float, label: int) -> Example:
        owner, start, end = self.places[entry].tolist()
        source, yes = self.training[owner], int(self.index.values[entry, label] < 0)
        return Example(source["text"], start, end, cosine, yes, source["votes"])

    def save(self, folder: Path) -> dict[str, Any]:
        save_file({"places": self.places}, folder / "places.safetensors")
        write_jsonl(folder / "training.jsonl", self.training)
        own = {"selection": self.selection, "ignores_copies": self.ignores_copies}
        return {**super().save(folder), **own}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        model = super().load(folder, task, state)
        model.selection = state["selection"]
        model.ignores_copies = state.get("ignores_copies", False)
        model.training = read_jsonl(folder / "training.jsonl")
        model.places = load((folder / "places.safetensors").read_bytes())["places"]
        return model


class GMinimum(WordScorer):
    """A scorer that indexes frequent lemmas, each with P(agree | word) − P(disagree | word)."""

    explained_by = "its lexicon's scores"
    aggregations = ("lowest_non_zero",)

    lexicon: dict[str, int]  # each lemma's entry in the index

    @classmethod
    def check(cls, settings: WordScorerSettings) -> None:
        selection.tagger()
        super().check(settings)

    def select(self, text: str) -> list[Span]:
        return list(_lemmas(text))

    def build(self, job: Job, train: Subset, texts: list[str], values: np.ndarray) -> None:
        occurrences = Counter(lemma for text in texts for lemma in _lemmas(text).values())
        frequent = sorted(lemma for lemma, n in occurrences.items() if n >= MIN_OCCURRENCES)
        if not frequent:
            raise DissensusError(
                f"No word occurs {MIN_OCCURRENCES} times in the training texts, so G-Minimum "
                "has no lexicon. Add texts, or use model=constituents."
            )
        self.lexicon = {lemma: entry for entry, lemma in enumerate(frequent)}
        vectors = np.zeros((len(frequent), self.embedder.encoder.width))
        sums, seen = np.zeros((len(frequent), values.shape[1])), np.zeros((len(frequent), 1))
        for words in self.embedder(texts, self.select, "Indexing"):
            entries = self._entries(words)
            known = entries >= 0
            np.add.at(vectors, entries[known], words.vectors[known])
            np.add.at(sums, entries[known], values[words.owners[known]])
            np.add.at(seen, entries[known], 1)
        scores = torch.from_numpy(sums / seen.clip(min=1)).float()
        self.index = Index(stored(vectors), scores, torch.arange(len(frequent)))

    def word_scores(self, words: Embedded, psis: list[float]) -> Tensor:
        """Give a lexicon word its own value, and any other word the score of its neighbours."""
        entries = torch.from_numpy(self._entries(words))
        scores = self.index.scores(self._queries(words), psis)
        return torch.where((entries >= 0)[:, None, None], self.index.values[entries, None], scores)

    def _entries(self, words: Embedded) -> np.ndarray:
        """Return each word's entry in the lexicon, or −1 if it has none."""
        lemmas = (_lemmas(text)[span] for text, span in words.occurrences())
        return np.array([self.lexicon.get(lemma, -1) for lemma in lemmas], dtype=np.int64)

    def save(self, folder: Path) -> dict[str, Any]:
        return {**super().save(folder), "lexicon": self.lexicon}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        model = super().load(folder, task, state)
        model.lexicon = state["lexicon"]
        return model

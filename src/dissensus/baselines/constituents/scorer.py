"""`model=constituents`: score each word by the labels of training texts that use similar words."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from safetensors.torch import load, save_file
from torch import Tensor

from dissensus.baselines.constituents.base import WordScorer
from dissensus.baselines.constituents.cells import CellIndex
from dissensus.baselines.constituents.embedding import Embedded
from dissensus.baselines.constituents.search import Index, stored
from dissensus.baselines.constituents.selection import SELECTIONS, tagger
from dissensus.config.schema import Aggregation
from dissensus.data.corpus import ITEMS, Subset
from dissensus.data.inputs import Text, joined
from dissensus.data.words import Span
from dissensus.errors import DissensusError
from dissensus.estimators.base import Job
from dissensus.estimators.settings import WordScorerSettings
from dissensus.files import read_jsonl, write_jsonl
from dissensus.tasks.prediction import Example, Explanation, Prediction
from dissensus.tasks.task import Task

EXAMPLES = 3
MAX_INDEXED_WORDS = 5_000_000


class Constituents(WordScorer):
    explained_by = "the votes on training texts that use the word in a similar way"
    aggregations = get_args(Aggregation)

    selection: str
    training: list[dict[str, Any]]  # each training text, with its votes
    places: Tensor  # (entries, 3): each entry's training text, start and end
    ignores_copies = False  # true only for stored models of format 1

    @classmethod
    def check(cls, settings: WordScorerSettings) -> None:
        if settings.scorer.words == "pos":
            tagger()
        super().check(settings)

    def select(self, text: str) -> list[Span]:
        return SELECTIONS[self.selection](text)

    def build(self, job: Job, train: Subset, values: np.ndarray) -> None:
        self.selection = job.settings.scorer.words
        texts = [joined(text) for text in self.task.texts(train)]
        if (size := sum(len(text.split()) for text in texts)) > MAX_INDEXED_WORDS:
            raise DissensusError(
                f"The training texts have {size:,} words, and the scorer indexes "
                f"{MAX_INDEXED_WORDS:,} at most. Use fewer texts, or model=multitask."
            )
        labels = train.annotations.scale.labels
        votes = train.column("votes") if self.task.view == ITEMS else [[]] * len(texts)
        self.training = [
            {
                "text": text,
                "votes": {c: n for c, n in zip(labels, counts, strict=False) if n},
            }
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
        owners = self.places[:, 0]
        self.index = Index(
            torch.cat(vectors), torch.from_numpy(values)[owners], self._copies(texts)[owners]
        )
        if len(self.places) > job.settings.scorer.exact_words:
            self.index = CellIndex.of(self.index, self.embedder.hardware.device)

    def word_scores(self, texts: Sequence[str], words: Embedded, psis: list[float]) -> Tensor:
        return self.index.scores(self._queries(words), psis, self._excluded(texts, words))

    def _queries(self, words: Embedded) -> Tensor:
        return torch.from_numpy(words.vectors).to(self.embedder.hardware.device)

    def _excluded(self, texts: Sequence[str], words: Embedded) -> Tensor:
        """Return for each word the training text to exclude from its neighbours, or −1."""
        if not self.ignores_copies:
            return torch.full([len(words.vectors)], -1)
        copies = self._copies([texts[position] for position in words.texts])
        return copies[torch.from_numpy(words.owners - words.texts.start)]

    def _copies(self, texts: Sequence[str]) -> Tensor:
        """Return the number of the identical training text for each text, or −1."""
        return torch.tensor([self._numbers.get(text, -1) for text in texts])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {source["text"]: number for number, source in enumerate(self.training)}

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        strings = [joined(text)]
        [words] = self.embedder(strings, self.select, "Explaining")
        nearest = self.index.nearest(self._queries(words), EXAMPLES, self._excluded(strings, words))
        psi = self.chosen[label].psi
        examples = [
            [
                self._example(entry, cos, label)
                for cos, entry in zip(*row, strict=True)
                if cos >= psi
            ]
            for row in zip(nearest[0].tolist(), nearest[1].tolist(), strict=True)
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

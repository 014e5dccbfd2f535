"""`model=constituents`: were words used like this one found in texts that annotators agreed on?"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from dissensus.models.constituents.base import WordScorer
from dissensus.models.constituents.embedding import Embedded
from dissensus.models.constituents.search import Index, stored
from dissensus.models.constituents.selection import SELECTIONS, tagger
from dissensus.data.corpus import Views, column
from dissensus.errors import DissensusError
from dissensus.files import read_jsonl, write_jsonl
from dissensus.models import Job
from dissensus.kinds.prediction import Example, Explanation, Prediction
from dissensus.config.schema import AGGREGATIONS, Settings
from dissensus.kinds.task import Task
from dissensus.data.words import Span

EXAMPLES = 3
MAX_INDEXED_WORDS = 5_000_000


class Constituents(WordScorer):
    explained_by = "the votes on training texts that use the word in a similar way"
    aggregations = AGGREGATIONS

    selection: str
    training: list[dict[str, Any]]  # each training text, with its votes
    places: Tensor  # (entries, 3): each entry's training text, start and end

    @classmethod
    def _check(cls, settings: Settings) -> None:
        if settings.scorer.words == "pos":
            tagger()
        super()._check(settings)

    def _select(self, text: str) -> list[Span]:
        return SELECTIONS[self.selection](text)

    def _build(self, job: Job, train: Views, values: np.ndarray) -> None:
        self.selection = job.settings.scorer.words
        texts, view = self.task.texts(train), train[self.task.view]
        if (size := sum(len(text.split()) for text in texts)) > MAX_INDEXED_WORDS:
            raise DissensusError(
                f"The training texts have {size:,} words, and the scorer indexes "
                f"{MAX_INDEXED_WORDS:,} at most. Use fewer texts, or model=multitask."
            )
        votes = column(view, "votes") if "votes" in view.column_names else [[]] * len(texts)
        self.training = [
            {
                "text": text,
                "votes": {c: n for c, n in zip(job.vote_classes, own, strict=False) if n},
            }
            for text, own in zip(texts, votes, strict=True)
        ]
        vectors, places = [], []
        for words in self.embedder(texts, self._select, "Indexing"):
            vectors.append(stored(words.vectors))
            spans = [span for own in words.spans for span in own]
            places.append(np.column_stack([words.owners, np.reshape(spans, (-1, 2))]))
        self.places = torch.from_numpy(np.concatenate(places)).long()
        if not len(self.places):
            raise DissensusError("No training text has a usable word. Check the text column.")
        owners = self.places[:, 0]
        self.index = Index(
            torch.cat(vectors), torch.from_numpy(values)[owners], self._copies(texts)[owners]
        )

    def _word_scores(self, texts: Sequence[str], words: Embedded, psis: list[float]) -> Tensor:
        return self.index.scores(self._queries(words), psis, self._excluded(texts, words))

    def _queries(self, words: Embedded) -> Tensor:
        return torch.from_numpy(words.vectors).to(self.embedder.hardware.device)

    def _excluded(self, texts: Sequence[str], words: Embedded) -> Tensor:
        """A training text is never its own neighbour, nor is a copy of it."""
        own = self._copies([texts[position] for position in words.texts])
        return own[torch.from_numpy(words.owners - words.texts.start)]

    def _copies(self, texts: Sequence[str]) -> Tensor:
        """One number for all the copies of a training text, and −1 for any other text."""
        return torch.tensor([self._numbers.get(text, -1) for text in texts])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {one["text"]: number for number, one in enumerate(self.training)}

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        [words] = self.embedder([text], self._select, "Explaining")
        found = self.index.nearest(self._queries(words), EXAMPLES, self._excluded([text], words))
        psi = self.chosen[label].psi
        examples = [
            [
                self._example(entry, cos, label)
                for cos, entry in zip(*row, strict=True)
                if cos >= psi
            ]
            for row in zip(found[0].tolist(), found[1].tolist(), strict=True)
        ]
        return Explanation(super()._explain(text, prediction, label).words, examples)

    def _example(self, entry: int, cosine: float, label: int) -> Example:
        owner, start, end = self.places[entry].tolist()
        source, yes = self.training[owner], int(self.index.values[entry, label] < 0)
        return Example(source["text"], start, end, cosine, yes, source["votes"])

    def _save(self, folder: Path) -> dict[str, Any]:
        save_file({"places": self.places}, folder / "places.safetensors")
        write_jsonl(folder / "training.jsonl", self.training)
        return {**super()._save(folder), "selection": self.selection}

    @classmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        model = super()._load(folder, task, state)
        model.selection = state["selection"]
        model.training = read_jsonl(folder / "training.jsonl")
        model.places = load_file(folder / "places.safetensors")["places"]
        return model

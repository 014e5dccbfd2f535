"""Real votes, dealt in a random order so that they can be bought one at a time."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.crowd.embeddings import embed
from dissensus.crowd.inference.text import RidgeTextModel
from dissensus.data.annotations import Annotations
from dissensus.data.corpora import read_corpus

PANEL = 5
CORPORA = {
    "md_agreement": "MD-Agreement",
    "hs_brexit": "HS-Brexit",
    "mp": "MP",
    "mp_tfidf": "MP, no encoder",
    "convabuse": "ConvAbuse",
}
DEALS = dict.fromkeys(CORPORA, 1) | {"hs_brexit": 5, "convabuse": 5}  # more for a small corpus
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Deal:
    annotations: Annotations
    turn: np.ndarray  # (votes,) each vote's place among its item's; from PANEL on, never on offer

    @classmethod
    def of(cls, annotations: Annotations, seed: int) -> "Deal":
        item, sizes = annotations.item, annotations.sizes
        order = np.lexsort((np.random.default_rng(seed).random(len(item)), item))
        turn = np.empty_like(item)
        turn[order] = np.arange(len(item)) - (sizes.cumsum() - sizes)[item[order]]
        return cls(annotations, turn)

    def first(self, bought: np.ndarray | int) -> Annotations:
        """All that a method may see: each item's first `bought` votes."""
        everything = self.annotations
        seen = self.turn < np.broadcast_to(bought, len(everything.items))[everything.item]
        item, annotator = everything.item[seen], everything.annotator[seen]
        return replace(everything, item=item, annotator=annotator, value=everything.value[seen])

    @property
    def reference(self) -> np.ndarray:
        return self.first(PANEL).counts.argmax(axis=1)

    @property
    def hidden_reference(self) -> np.ndarray:
        """The majority of the votes never on offer; −1 if there are none, or they tie."""
        no, yes = (self.annotations.counts - self.first(PANEL).counts).T
        return np.where(no == yes, -1, yes > no)


def votes_of(name: str, folder: Path) -> Annotations:
    """Every split's items that have a full panel of votes."""
    name = name.removesuffix("_tfidf")
    data = DataSettings(name=name, path=str(folder / ("lewidi2025" if name == "mp" else "lewidi")))
    annotations = read_corpus(data).whole.annotations
    return annotations.of_items(np.flatnonzero(annotations.sizes >= PANEL).tolist())


def load(name: str, folder: Path) -> tuple[Annotations, RidgeTextModel]:
    """Those, and the default text models."""
    annotations = votes_of(name, folder)
    encoder = MULTILINGUAL if name == "mp" else ENGLISH
    vectors = partial(embed, name=encoder, max_length=128, accelerator="auto")
    return annotations, RidgeTextModel(annotations.items, None if name == "mp_tfidf" else vectors)

"""Real votes, dealt in a random order so that they can be bought one at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dissensus.annotation.inference.text import TextModel, text_models
from dissensus.config.composition import compose_settings
from dissensus.config.data import DataSettings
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
    edition = "lewidi2025" if name in ("mp", "csc") else "lewidi"
    data = DataSettings(name=name, path=str(folder / edition))
    annotations = read_corpus(data).whole.annotations
    return annotations.of_items(np.flatnonzero(annotations.sizes >= PANEL).tolist())


def load(name: str, folder: Path) -> tuple[Annotations, TextModel]:
    """Those, and the default text model."""
    annotations = votes_of(name, folder)
    keys = {"task": "soft_label"} | ({"model": "tfidf"} if name.endswith("_tfidf") else {})
    [text] = text_models(annotations, compose_settings(keys), fine_tune=False)
    return annotations, text

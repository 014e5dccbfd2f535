"""Predictions and explanations, as models return them and as runs store them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np


class Word(NamedTuple):
    """The word `text[start:end]`, with its attribution: above 0 towards yes, below 0 towards no."""

    start: int
    end: int
    lean: Any  # a number, or one for each category


class MarkedSpan(NamedTuple):
    """A predicted span `text[start:end]`, with its label and probability."""

    start: int
    end: int
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """A decision and its score.

    | task             | predicted             | score                           |
    |------------------|-----------------------|---------------------------------|
    | yes or no        | 0 or 1                | a number; higher favours 1      |
    | several labels   | a list of 0 and 1     | a list of numbers               |
    | one of N classes | the class's name      | each class's probability (dict) |
    | multi-label soft | a list of names       | each label's share (dict)       |
    | perspectives     | a dict, by annotator  | a dict, by annotator            |
    | regression       | a number              | the same number                 |

    `also` holds the model's other answers by name, `words` the word scores of `constituents` or
    `g_minimum`, `spans` a span tagger's spans, and `text` the input.
    """

    predicted: Any
    score: Any
    also: Mapping[str, "Prediction"] = field(default_factory=dict, repr=False)
    words: Sequence[Word] = field(default=(), repr=False)
    spans: Sequence[MarkedSpan] = field(default=(), repr=False)
    text: str | tuple[str, ...] | None = field(default=None, repr=False, compare=False)


class Example(NamedTuple):
    """A training text that uses a word similar to the one being explained."""

    text: str
    start: int
    end: int
    cosine: float
    label: int
    votes: Mapping[str, int]


class Explanation(NamedTuple):
    """Each word's attribution for one binary decision, with training examples if available."""

    words: Sequence[Word]
    examples: Sequence[Sequence[Example]] = ()


@dataclass(slots=True)
class ScoredPrediction:
    """One item's gold label, prediction and score. Variables of this type are named `line`."""

    gold: Any
    predicted: Any
    score: Any
    id: str = ""
    fold: int = 0
    also: dict[str, "ScoredPrediction"] = field(default_factory=dict)  # other predictions, by name
    about: dict[str, Any] = field(default_factory=dict)  # the item's text, votes and columns

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], id_: str = "", fold: int = 0) -> Self:
        about = dict(stored)
        gold, predicted, score = about.pop("gold"), about.pop("predicted"), about.pop("score")
        id_, fold = about.pop("id", id_), about.pop("fold", fold)
        also: Any = {n: cls.from_json(own, id_, fold) for n, own in about.pop("also", {}).items()}
        return cls(gold, predicted, score, id_, fold, also, about)

    def to_json(self) -> dict[str, Any]:
        stored = {"id": self.id, "fold": self.fold, **self._answer(), **self.about}
        if self.also:
            stored["also"] = {name: line._answer() for name, line in self.also.items()}
        return stored

    def _answer(self) -> dict[str, Any]:
        return {"gold": self.gold, "predicted": self.predicted, "score": self.score}


def table_of(lines: Sequence[ScoredPrediction], name: str) -> np.ndarray:
    """Return a field that holds a number or a list of them as an array of (lines, numbers)."""
    return np.array([getattr(line, name) for line in lines], dtype=float).reshape(len(lines), -1)


def grouped(
    lines: Sequence[ScoredPrediction], key: Callable[[ScoredPrediction], Hashable]
) -> dict[Any, list[ScoredPrediction]]:
    """Group the lines by `key`, in sorted order. Lines whose key is None are left out."""
    groups: dict[Any, list[ScoredPrediction]] = {}
    for line in lines:
        if (value := key(line)) is not None:
            groups.setdefault(value, []).append(line)
    return dict(sorted(groups.items()))

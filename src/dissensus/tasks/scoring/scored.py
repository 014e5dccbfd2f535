"""A prediction beside its gold label: one line of predictions.jsonl."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np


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

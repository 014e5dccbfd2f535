"""Train, validation and evaluation. They depend on the data alone, never on the seed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.corpus import Corpus, Views, column
from dissensus.errors import DissensusError

VALIDATION_SHARE = 0.15
EVALUATION_SHARE = 0.2
PARTS = ("train", "validation", "evaluation")


@dataclass(frozen=True)
class Split:
    train: Views
    validation: Views
    evaluation: Views


def splits(corpus: Corpus, folds: int) -> list[Split]:
    return list(cross_validation(corpus, folds)) if folds else [own_split(corpus)]


def own_split(corpus: Corpus) -> Split:
    """The corpus's own parts. One that it lacks is a stratified share of train."""
    parts = np.array(column(corpus.views["paragraph"], "split"), dtype=object)
    order = _stratified_order(corpus)
    for part, share in (("evaluation", EVALUATION_SHARE), ("validation", VALIDATION_SHARE)):
        if part not in parts:
            _carve(parts, order, part, share)
    return _split(corpus.views, parts)


def cross_validation(corpus: Corpus, folds: int) -> Iterator[Split]:
    """Pools every item, and evaluates each in exactly one fold."""
    paragraphs = corpus.views["paragraph"]
    if folds > len(paragraphs):
        raise DissensusError(f"folds={folds} is more than the {len(paragraphs)} items. Use fewer.")
    pooled = paragraphs.remove_columns("id").add_column("id", column(paragraphs, "key"))
    order = _stratified_order(corpus)
    for fold in range(folds):
        parts = np.full(len(order), "train", dtype=object)
        parts[order[fold::folds]] = "evaluation"
        _carve(parts, order, "validation", VALIDATION_SHARE)
        yield _split({**corpus.views, "paragraph": pooled}, parts)


def _stratified_order(corpus: Corpus) -> np.ndarray:
    """Rows by stratum, shuffled within it by a hash. Even steps through them are stratified."""
    paragraphs = corpus.views["paragraph"]
    strata = column(paragraphs, "stratum")
    hashes = [hashlib.sha256(key.encode()).digest() for key in column(paragraphs, "key")]
    return np.array(sorted(range(len(strata)), key=lambda row: (strata[row], hashes[row])))


def _carve(parts: np.ndarray, order: np.ndarray, part: str, share: float) -> None:
    train = order[parts[order] == "train"]
    taken = np.floor(np.arange(len(train) + 1) * share + 0.5)
    parts[train[np.diff(taken) > 0]] = part


def _split(views: Views, parts: np.ndarray) -> Split:
    keys = column(views["paragraph"], "key")
    return Split(
        *(_select(views, {keys[row] for row in np.flatnonzero(parts == p)}) for p in PARTS)
    )


def _select(views: Views, keys: set[str]) -> Views:
    def rows(owners: Sequence[str]) -> list[int]:
        return [row for row, owner in enumerate(owners) if owner in keys]

    return {
        name: view.select(rows(column(view, "key" if name == "paragraph" else "paragraph_id")))
        for name, view in views.items()
    }

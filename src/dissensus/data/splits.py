"""The train, validation and evaluation splits. They depend on the data alone, never on the seed.

Published splits are kept. Any split that the corpus lacks is drawn by `placement`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dissensus.data.annotations import Item
from dissensus.data.corpus import Corpus, Subset
from dissensus.data.placement import ByContent, ByStratum, loose_key
from dissensus.errors import DissensusError

VALIDATION_SHARE = 0.15
EVALUATION_SHARE = 0.2
PARTS = ("train", "validation", "evaluation")


@dataclass(frozen=True)
class Split:
    train: Subset
    validation: Subset
    evaluation: Subset


def splits(corpus: Corpus, folds: int) -> list[Split]:
    return cross_validation(corpus, folds) if folds else [own_split(corpus)]


def own_split(corpus: Corpus) -> Split:
    """Return the corpus's own splits. A split that it lacks is drawn from train."""
    items, placement = corpus.whole.annotations.items, _placement(corpus)
    parts = np.array([item.split or "train" for item in items], dtype=object)
    for part, share in (("evaluation", EVALUATION_SHARE), ("validation", VALIDATION_SHARE)):
        if part not in parts:
            parts[placement.share_of(parts == "train", share, part)] = part
    return _split(corpus.whole, parts)


def cross_validation(corpus: Corpus, folds: int) -> list[Split]:
    """Return a split for each fold. Every item is evaluated in exactly one."""
    if folds > len(corpus.whole):
        problem = f"folds={folds} is more than the {len(corpus.whole)} items."
        raise DissensusError(f"{problem} Use fewer.")
    pooled, placement = corpus.whole.with_keys_as_ids(), _placement(corpus)
    fold_of = placement.folds(folds)
    made = []
    for fold in range(folds):
        parts = np.where(fold_of == fold, "evaluation", "train").astype(object)
        parts[placement.share_of(parts == "train", VALIDATION_SHARE, "validation")] = "validation"
        made.append(_split(pooled, parts))
    return made


def with_train_share(split: Split, corpus: Corpus, share: float) -> Split:
    """Keep only a share of train, drawn in the same way as the splits."""
    if share == 1:
        return split
    in_train = np.isin(corpus.whole.column("key"), split.train.column("key"))
    kept = _placement(corpus).share_of(in_train, share, "train")
    return replace(split, train=split.train.of_items(np.flatnonzero(kept[in_train]).tolist()))


def with_unvoted(split: Split, unvoted: Sequence[Item]) -> Split:
    """Add items without votes to train, unless their split, text or group is held out."""
    if not unvoted:
        return split
    held_out = split.validation.annotations.items + split.evaluation.annotations.items
    taken = {name for item in held_out for name in (loose_key(item.text), item.group) if name}
    added = [
        item
        for item in unvoted
        if item.split in ("", "train") and taken.isdisjoint((loose_key(item.text), item.group))
    ]
    annotations = split.train.annotations
    return replace(split, train=Subset.of(replace(annotations, items=annotations.items + added)))


def _placement(corpus: Corpus) -> ByContent | ByStratum:
    items = corpus.whole.annotations.items
    return ByContent(items) if corpus.strata is None else ByStratum(items, corpus.strata)


def _split(whole: Subset, parts: np.ndarray) -> Split:
    return Split(*(whole.of_items(np.flatnonzero(parts == part).tolist()) for part in PARTS))

"""Read other files as views, and remove the main corpus's held-out texts from them."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations, Item
from dissensus.data.corpus import Corpus, Subset
from dissensus.data.inputs import Text, is_blank, joined
from dissensus.data.placement import ByContent, loose_key
from dissensus.data.splits import VALIDATION_SHARE, Split
from dissensus.errors import DissensusError
from dissensus.readers.new_texts import read_new_texts

MOST_VALIDATED = 1000  # a limit on cost: the view is scored every epoch, but selects nothing
_KEY = re.compile(rf"(?<![\w./-])data(?=\.({'|'.join(DataSettings.model_fields)})\b)")


def read_view(name: str, data: DataSettings, read: Callable[[DataSettings], Corpus]) -> Corpus:
    """Read a view's file. The reader's messages then name `views.NAME.*` instead of `data.*`."""

    def reworded(message: str) -> str:
        return _KEY.sub(lambda _: f"views.{name}", message)

    try:
        corpus = read(data)
    except DissensusError as error:
        raise DissensusError(reworded(str(error))) from None
    said = [*corpus.whole.annotations.guesses, *corpus.notes]
    return replace(corpus, notes=[f"View {name}: {reworded(note)}" for note in said])


def with_view(
    split: Split, name: str, other: Subset, share: float, set_aside: Sequence[Text] = ()
) -> tuple[Split, dict[str, int]]:
    """Add a view to train and validation. Return the new split, and the view's counts of items.

    The view validates on its own dev items, or else on a share of its items. Its test items are not
    used. `set_aside` are further held-out texts, which are in no part of the split.
    """
    items = other.annotations.items
    placement, parts = ByContent(items), np.array([item.split or "train" for item in items], object)
    held_out = [*split.validation.texts(), *split.evaluation.texts(), *set_aside]
    parts[_matches_held_out(other.texts(), held_out)] = "dropped"
    if "validation" not in parts:
        usual = min(VALIDATION_SHARE, MOST_VALIDATED / len(items))
        # A hash of its own: the main corpus's would pick the very texts that were just dropped.
        parts[placement.share_of(parts == "train", usual, "view validation")] = "validation"
    if share < 1:
        parts[(parts == "train") & ~placement.share_of(parts == "train", share, "train")] = ""
    counts = {x: int((parts == x).sum()) for x in ("train", "validation", "dropped", "evaluation")}
    if not counts["train"]:
        raise DissensusError(
            f"The view {name} has nothing left to learn from: the main corpus holds out "
            f"{counts['dropped']:,} of its {len(items):,} texts. Change views.{name}.path."
        )

    def with_part(own: Subset, part: str) -> Subset:
        theirs = other.of_items(np.flatnonzero(parts == part).tolist())
        return replace(own, others={**own.others, name: theirs})

    train, validation = with_part(split.train, "train"), with_part(split.validation, "validation")
    return replace(split, train=train, validation=validation), counts


def _matches_held_out(texts: list[Text], held_out: list[Text]) -> list[bool]:
    """Return whether each text matches a held-out one, as a whole or in one field of either."""

    def fields(text: Text) -> list[bytes]:
        return [loose_key((field,)) for field in text if not is_blank((field,))]

    def whole(text: Text) -> set[Hashable]:
        """Return keys for the joined text, and for its fields in any order."""
        return {loose_key((joined(text),)), frozenset(fields(text))}

    wholes = {key for text in held_out for key in whole(text)}
    pieces = wholes | {key for text in held_out for key in fields(text)}
    return [bool(whole(text) & pieces or wholes.intersection(fields(text))) for text in texts]


def read_texts(data: DataSettings) -> Corpus:
    """Read `data.path` as `predict` would, into a corpus whose items have no votes."""
    columns = data.columns.text or "text"
    fields = (columns,) if isinstance(columns, str) else tuple(columns)
    source = read_new_texts(data.path, data.columns.text, fields)
    texts = [source.text(row) for chunk in source.chunks() for row in chunk]
    items = [Item(str(n), str(n), text) for n, text in enumerate(texts, 1) if not is_blank(text)]
    notes = [*source.table.notes]
    if blank := len(texts) - len(items):
        notes.append(f"Blank texts, skipped: {blank:,}.")
    return Corpus.of(data.name, Annotations.of(items, [], fields=fields, notes=notes))

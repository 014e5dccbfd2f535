"""From the cell that holds a vote to its label, as it is spelt there."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.tables import as_text
from dissensus.readers.tables.formulas import bare

Label = str | tuple[str, ...]  # one label, or several that are ticked at once

MAX_LABELS = 100
MAX_OPTIONS = 1000  # where a tool or the user says that they are classes
MAX_LEVELS = 101  # a slider from 0 to 100
NOTHING_TICKED = "(none)"  # an answer too
_FORMULA = re.compile(r"=([A-Z][A-Z.]*\(|\$?[A-Z]{1,3}\$?\d)")


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Labels are one if they differ only in case, outer spaces, a full stop, or as 1 and 1.0."""
    folded = re.sub(
        r"(?<=\w)[.。]$", "", unicodedata.normalize("NFKC", bare(label).casefold()).strip()
    )
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded)


def parts_of(label: Label) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label


class LabelVocabulary:
    """The labels met so far, in all the files of one reading."""

    def __init__(self, data: DataSettings) -> None:
        self.missing = set(map(label_key, data.missing))
        self.is_multilabel = data.scale == "multilabel"
        self.declared = set(map(label_key, data.labels or ()))
        self.limit = MAX_LEVELS if data.scale == "ordinal" else MAX_LABELS
        if data.labels or data.scale == "nominal":
            self.allow_options()
        self.places: dict[str, str] = {}  # where each spelling first stands
        self.keys: set[str] = set()
        self._known: dict[str | tuple[str, ...], Label] = {}  # cells that have been read before

    def allow_options(self) -> None:
        self.limit = MAX_OPTIONS

    def recall(self, cell: Any) -> Label | None:
        """A quick way past `read`, as a few cells come again and again."""
        if type(cell) is str:
            return self._known.get(cell)
        if type(cell) is list and all(type(part) is str for part in cell):
            return self._known.get(tuple(cell))
        return self._known.get(as_text(cell)) if type(cell) in (int, float) else None

    def read(self, cell: Any, place: str) -> Label | None:
        """None if the cell is empty, or means no vote."""
        if not isinstance(cell, list | tuple | dict):
            cell = as_text(cell)
        label = self.parse(cell, place)
        if label is None:
            return None
        for spelling in parts_of(label):
            if spelling not in self.places:
                self._add(spelling, place)
        self._known[cell if isinstance(cell, str) else tuple(cell)] = label
        return label

    def parse(self, cell: Any, place: str) -> Label | None:
        if cell == {}:  # MTurk's empty field
            return None
        parts = cell if isinstance(cell, list | tuple) else self._split(cell)
        is_span = list(map(type, parts)) == [int, int, str]  # its start, end and label
        if is_span or any(isinstance(part, list | dict) for part in parts):
            raise DissensusError(
                f"{place}: the answer {as_text(cell)[:60]} is a structure, such as a span or a "
                "ranking, and no label. Pick another with data.question=NAME or "
                "data.columns.label=NAME."
            )
        spellings = [encodable(as_text(part)) for part in parts]
        if len(spellings) > 1:
            spellings = sorted({spelling.strip() for spelling in spellings})
        kept = [text for text in spellings if text.strip() and not self.is_missing(text)]
        if len(kept) > 1:
            return tuple(kept)
        return kept[0] if kept else None

    def is_missing(self, spelling: str) -> bool:
        return bool(self.missing) and label_key(spelling) in self.missing

    def without_missing(self, cell: str) -> str:
        """Remove the marks of `data.missing` from a cell, which may list several labels."""
        parts = re.split("[|;]", cell) if self.missing else []
        if not any(map(self.is_missing, parts)):
            return "" if self.is_missing(cell) else cell
        return "|".join(part for part in parts if not self.is_missing(part))

    def _split(self, cell: Any) -> list[Any]:
        if self.is_multilabel and isinstance(cell, str) and label_key(cell) not in self.declared:
            separator = next((mark for mark in "|;\n," if mark in cell), "|")
            return list(cell.split(separator))
        return [cell]

    def _add(self, spelling: str, place: str) -> None:
        if _FORMULA.match(spelling):
            raise DissensusError(
                f'{place}: the label "{spelling[:60]}" is a formula with no stored result. '
                "Open the file in a spreadsheet program, and save it again."
            )
        self.places[spelling] = place
        self.keys.add(label_key(spelling))
        if len(self.keys) > self.limit:
            raise DissensusError(
                f'{place}: "{spelling[:60]}" takes the number of different labels past '
                f"{self.limit}. Is this free text? Name the column of labels with "
                "data.columns.label=NAME. If they are classes, add data.scale=nominal; if a cell "
                "lists several, data.scale=multilabel"
            )

"""Parse the cell that holds a vote into its label, or into the labels that are ticked."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.tables import Table, as_text, structured, trimmed
from dissensus.readers.tables.formulas import bare

Label = str | tuple[str, ...]  # one label, or several that are ticked at once

MAX_LABELS = 100
MAX_OPTIONS = 1000  # where a tool or the user says that they are classes
MAX_LEVELS = 101  # a slider from 0 to 100
NOTHING_TICKED = "(none)"  # which is an answer too
TICKED = {"1", "true", "t", "yes", "y", "x", "on", "checked", "present", "✓", "✔", "☑", "✅"}
UNTICKED = {"", "0", "false", "f", "no", "n", "off", "unchecked", "absent", "-", "☐"}
_FORMULA = re.compile(r"=([A-Z][A-Z.]*\(|\$?[A-Z]{1,3}\$?\d)")


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Normalise case, outer spaces and a final full stop. "1.0" becomes "1"; "1,000" is kept."""
    folded = unicodedata.normalize("NFKC", bare(label).casefold()).strip()
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", re.sub(r"(?<=\w)[.。]$", "", folded))


def parts_of(label: Label) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label


def is_span(cell: Any) -> bool:
    return isinstance(cell, list | tuple) and list(map(type, cell)) == [int, int, str]


def is_ticked(cell: Any, option: str = "") -> bool | None:
    """Read a checkbox, or return None. Forms may write the option's name, or "1 Present"."""
    text = label_key(trimmed(cell))
    word = text.partition(" ")[0]
    if word in TICKED or (text and text == label_key(option)):
        return True
    return False if word in UNTICKED else None


def ticked(options: Mapping[str, Any]) -> list[str]:
    return [name for name, tick in options.items() if tick] or [NOTHING_TICKED]


def ticked_columns(row: Mapping[str, Any], columns: Sequence[str], place: str) -> list[str]:
    ticks = {name: is_ticked(row.get(name), name) for name in columns}
    for name in (name for name, tick in ticks.items() if tick is None):
        problem = f'"{trimmed(row[name])[:60]}" under {name} is neither ticked nor unticked.'
        raise DissensusError(f"{place}: {problem} Write 1 or 0.")
    return ticked(ticks)


def as_ticks(cell: Any) -> Any:
    """Convert a list or a map of checkboxes to the ticked labels. Any other cell is unchanged."""
    cell = structured(cell)
    if isinstance(cell, dict) and list(cell) == ["choices"]:
        cell = cell["choices"]
    if isinstance(cell, dict) and cell and all(tick in (0, 1) for tick in cell.values()):
        return ticked(cell)
    return [NOTHING_TICKED] if cell == [] else cell


class LabelVocabulary:
    """The labels that have occurred so far, in all the files that are read together."""

    def __init__(self, data: DataSettings) -> None:
        self.missing = set(map(label_key, data.missing))
        self.is_multilabel = data.scale == "multilabel"
        self.declared = set(map(label_key, data.labels or ()))
        self.limit = MAX_LEVELS if data.scale == "ordinal" else MAX_LABELS
        self.limit = MAX_OPTIONS if data.labels or data.scale == "nominal" else self.limit
        self.places: dict[str, str] = {}  # where each spelling first occurs
        self._keys: set[str] = set()
        self._cache: dict[str | tuple[str], Label | None] = {}

    def read(self, cell: Any, table: Table, number: int) -> Label | None:
        """Parse a vote's cell and record its label. The same few cells recur, so this is cached."""
        key = cell if type(cell) is str else (repr(cell),)
        if key not in self._cache:
            label = self._cache[key] = self.parse(cell, table.place(number))
            for spelling in (part for part in parts_of(label or ()) if part not in self.places):
                self._add(spelling, table.place(number))
        return self._cache[key]

    def parse(self, cell: Any, place: str) -> Label | None:
        """Return a cell's label as it is spelt there, or None if it is empty or means no vote."""
        if cell == {}:  # MTurk's empty field
            return None
        parts = cell if isinstance(cell, list | tuple) else self._split(cell)
        if is_span(parts) or any(isinstance(part, list | dict) for part in parts):
            raise DissensusError(
                f"{place}: the answer {as_text(cell)[:60]} is a structure, such as a span or a "
                "ranking, and not a label. Pick another with data.question=NAME or "
                "data.columns.label=NAME."
            )
        spellings = [encodable(as_text(part)) for part in parts]
        if len(spellings) > 1:
            spellings = sorted({spelling.strip() for spelling in spellings})
        kept = [text for text in spellings if text.strip() and not self.is_missing(text)]
        return tuple(kept) if kept[1:] else next(iter(kept), None)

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
            return list(cell.split(list_separator(cell)))
        return [cell]

    def _add(self, spelling: str, place: str) -> None:
        if _FORMULA.match(spelling):
            raise DissensusError(
                f'{place}: the label "{spelling[:60]}" is a formula with no stored result. '
                "Open the file in a spreadsheet program, and save it again."
            )
        self.places[spelling] = place
        self._keys.add(label_key(spelling))
        if len(self._keys) > self.limit:
            raise DissensusError(
                f'{place}: "{spelling[:60]}" takes the number of different labels past '
                f"{self.limit}. Is this free text? Name the column of labels with "
                "data.columns.label=NAME. If they are classes, add data.scale=nominal; if a cell "
                "lists several, data.scale=multilabel"
            )


def list_separator(cell: str) -> str:
    return next((mark for mark in "|;\n," if mark in cell), "|")

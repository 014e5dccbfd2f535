"""A table stored by column, with each distinct cell once, so that facts are quick to check."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice, repeat, zip_longest
from typing import Any

import numpy as np

from dissensus.errors import DissensusError
from dissensus.readers.columns import roles
from dissensus.readers.columns.items import possible_texts
from dissensus.readers.columns.roles import plain, usual
from dissensus.readers.tables import Row, Table, as_number, as_text, structured, trimmed
from dissensus.readers.tables.table import SAMPLED_ROWS, GridRows
from dissensus.readers.votes.labels import MAX_LEVELS, is_ticked, label_key

CELLS_AT_ONCE = 4000
SEPARATORS = ";|,\n#/ "
FEW_PARTS = 10  # distinct parts, if few cells have the separator or texts use it too
NO_VOTE = {"", "na", "n/a", "#n/a", "nan", "null"}  # as R and pandas write an empty cell
_SEAT = re.compile(r"(?P<stem>[a-z]+)( id| name)? (?P<seat>\d+|[a-z]|[a-z] \d+)( id| name| label)?")
_PHRASE = re.compile(r".{0,29}[^.?!]")  # a label may be "neither agree nor disagree"


@dataclass(eq=False)
class Column:
    """A dictionary-encoded column, with cached facts about its cells."""

    name: str
    values: list[Any]  # its distinct cells
    codes: np.ndarray  # for each row, a position in `values`
    parent: str = ""  # the column of objects, if this is one of their fields

    @property
    def field(self) -> str:
        return self.name.removeprefix(f"{self.parent}.") if self.parent else self.name

    def __str__(self) -> str:
        return self.name

    @property
    def root(self) -> str:
        """The name of the table's column that this is, or that it is a field of."""
        return self.parent or self.name

    @property
    def is_label(self) -> bool:
        return plain(self.field).removesuffix("s") in roles.LABELS.split()

    def has_word(self, vocabulary: str) -> bool:
        return roles.has_word(self.field, vocabulary)

    def is_seat(self, stems: str) -> bool:
        """Return whether the name is a stem and a seat, such as rater_1 or annotator_b."""
        match = _SEAT.fullmatch(" ".join(roles.words(self.field)))
        return bool(match and match["stem"] in stems.split())

    def mapped(self, convert: Callable[[Any], Any]) -> list[Any]:
        """Return each row's converted cell, converting each distinct cell only once."""
        values = list(map(convert, self.values))
        return [values[code] for code in self.codes.tolist()]

    @cached_property
    def cells(self) -> list[Any]:
        return [self.values[code] for code in self.codes.tolist()]

    @cached_property
    def filled(self) -> np.ndarray:
        return self.where(map(bool, map(trimmed, self.values)))

    @cached_property
    def sample(self) -> list[Any]:
        """The first distinct cells that are filled, with their lists and objects parsed."""
        return list(map(structured, islice(filter(trimmed, self.values), SAMPLED_ROWS)))

    @cached_property
    def maps(self) -> list[dict[Any, Any]]:
        return [cell for cell in self.sample if isinstance(cell, dict)]

    @property
    def holds_maps(self) -> bool:
        return 2 * len(self.maps) > len(self.sample)

    @cached_property
    def is_structured(self) -> bool:
        return 5 * sum(isinstance(cell, list | dict) for cell in self.sample) > len(self.sample)

    @cached_property
    def separator(self) -> str:
        """The character that splits most cells into a few recurring words, as in "ok,ok,rude"."""
        texts = [] if self.is_structured else [as_text(cell) for cell in self.sample]
        halves = [text.partition(",") for text in texts]
        are_numbers = all(as_number(text) is not None for text in texts)
        if are_numbers and {x[0] for x in halves} != {x[2] for x in halves}:  # a decimal comma
            return ""
        for mark in filter(lambda mark: any(mark in text.strip() for text in texts), SEPARATORS):
            cells = [split_cell(text, mark) for text in texts]
            is_usual = mark in ";|," and 2 * sum(len(parts) > 1 for parts in cells) > len(cells)
            recurs = is_usual or any(len(set(parts)) < len(parts) for parts in cells)
            if recurs and len(set().union(*cells)) <= (MAX_LEVELS if is_usual else FEW_PARTS):
                return mark
        return ""

    def lists(self, separator: str) -> list[list[Any]]:
        """Return each distinct cell as a list."""
        cells = map(structured, self.values)
        return [cell if isinstance(cell, list) else split_cell(cell, separator) for cell in cells]

    @cached_property
    def repeats_a_part(self) -> bool:
        """Whether a cell repeats an entry, as several votes do, and one person's ticks do not."""
        cells = (c if isinstance(c, list) else split_cell(c, self.separator) for c in self.sample)
        return any(len(set(map(as_text, parts))) < len(parts) for parts in cells)

    @cached_property
    def is_text(self) -> bool:
        if self.is_structured or self.repeats_a_part:
            return False
        if len(self.sample) <= 10 and all(_PHRASE.fullmatch(trimmed(c)) for c in self.sample):
            return False
        rows = [{self.name: self.values[code]} for code in self.codes[:SAMPLED_ROWS].tolist()]
        return bool(possible_texts([self.name], rows))

    @cached_property
    def lists_texts(self) -> bool:
        parts = (part for cell in self.sample if isinstance(cell, list) for part in cell)
        texts = [part for part in parts if isinstance(part, str)]
        are_long = 2 * sum(len(text.split()) > 3 for text in texts) > len(texts)
        return bool(texts) and (self.field == "text" or (are_long and len(set(texts)) > 7))

    @cached_property
    def labels(self) -> frozenset[str]:
        """The labels in its cells. It is empty for texts, or for more values than a scale has."""
        parts: Iterable[Any] = self.values
        if self.is_structured:
            parts = (part for cell in self.sample if isinstance(cell, list) for part in cell)
        spellings = set(map(as_text, islice(parts, 10 * SAMPLED_ROWS)))
        if len(spellings) > 5 * MAX_LEVELS or self.is_text:
            return frozenset()
        labels = frozenset(map(label_key, spellings)) - NO_VOTE
        return labels if len(labels) <= MAX_LEVELS else frozenset()

    @cached_property
    def counts(self) -> np.ndarray | None:
        """Each row's count, or None unless the column holds only whole numbers from 0."""
        if self.is_structured or not self.labels or not all(map(is_count, self.labels)):
            return None
        keys = (label_key(as_text(value)) for value in self.values)
        return np.array([0 if key in NO_VOTE else int(key) for key in keys])[self.codes]

    @cached_property
    def is_box(self) -> bool:
        ticks = {is_ticked(label, self.name) for label in self.labels}
        return bool(ticks) and None not in ticks and not self.is_structured

    def where(self, of_each_value: Iterable[bool]) -> np.ndarray:
        """Return a mask of the rows, given a flag for each distinct cell."""
        return np.fromiter(of_each_value, dtype=bool, count=len(self.values))[self.codes]


ColumnSet = tuple[Column, ...]  # columns that play one role together


class Profile:
    """A table stored by column, which answers questions about groups of rows quickly."""

    def __init__(self, table: Table, numbers: np.ndarray, columns: Iterable[Column]) -> None:
        self.table, self.numbers = table, numbers  # each row's place in the file
        self.columns = {column.name: column for column in columns}
        self.left_out: list[tuple[int, str]] = []
        self._groups: dict[frozenset[str], np.ndarray] = {}

    @classmethod
    def of(cls, table: Table) -> "Profile":
        header, numbers = table.columns, array("q")
        rows: Iterator[tuple[int, Sequence[Any]]]
        if isinstance(table.rows, GridRows):
            rows = iter(table.rows.cells())
        else:
            rows = ((number, list(map(row.get, header))) for number, row in table.rows())
        known: list[dict[Any, int]] = [defaultdict(count().__next__) for _ in header]
        typed: dict[Any, Any] = {}  # cells that are not strings, by their hashable stand-ins
        codes = [array("i") for _ in header]
        while chunk := list(islice(rows, max(CELLS_AT_ONCE // len(header), 20))):
            places, lists = zip(*chunk, strict=True)
            numbers.extend(places)
            columns = chain(zip_longest(*lists), repeat((None,) * len(chunk)))
            for seen, coded, cells in zip(known, codes, columns, strict=False):
                keys: Sequence[Any] = cells
                if table.is_typed:
                    keys = [x if x is None or type(x) is str else (repr(x),) for x in cells]
                    typed.update(p for p in zip(keys, cells, strict=True) if p[0] is not p[1])
                coded.extend(map(seen.__getitem__, keys))
        values = ([typed.get(key, key) for key in seen] for seen in known)
        return cls(table, np.array(numbers), map(Column, header, values, map(np.array, codes)))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def error(self, position: int, problem: str) -> DissensusError:
        return self.table.error(self.numbers[position], problem)

    def row(self, position: int) -> Row:
        return {name: c.values[c.codes[position]] for name, c in self.columns.items()}

    def without(self, rows: np.ndarray, reason: str) -> "Profile":
        """Return the table without the rows of a mask, which are recorded as left out."""
        if not rows.any():
            return self
        columns = []
        for column in self.columns.values():
            used, codes = np.unique(column.codes[~rows], return_inverse=True)
            columns.append(replace(column, values=[column.values[x] for x in used], codes=codes))
        rest = Profile(self.table, self.numbers[~rows], columns)
        rest.left_out = self.left_out + [(n, reason) for n in self.numbers[rows].tolist()]
        return rest

    def groups(self, columns: Sequence[str]) -> np.ndarray:
        """Number the rows from 0, so that those with the same cells in `columns` share a number."""
        if len(columns) < 2:
            return self[columns[0]].codes if columns else np.zeros(len(self), dtype=np.int32)
        if frozenset(columns) not in self._groups:
            last = self[columns[-1]]
            pairs = self.groups(columns[:-1]).astype(np.int64) * len(last.values) + last.codes
            groups = np.unique(pairs, return_inverse=True)[1]
            self._groups[frozenset(columns)] = groups.astype(np.int32)
        return self._groups[frozenset(columns)]

    def count(self, columns: Sequence[str]) -> int:
        return int(self.groups(columns).max(initial=-1)) + 1

    def repeats(self, columns: Sequence[str]) -> bool:
        """Return whether a fifth of the rows or more repeat an earlier one in those columns."""
        filled = self[columns[0]].filled if columns else np.zeros(len(self), dtype=bool)
        different = np.count_nonzero(np.bincount(self.groups(columns)[filled]))
        return bool(2 * filled.sum() > len(self) and different <= 0.8 * filled.sum())

    def double_votes(self, item: Sequence[str], annotator: Column) -> int:
        """Count the rows in which someone votes on an item again."""
        pairs = self.groups([*item, annotator.name])[annotator.filled]
        return len(pairs) - int(np.count_nonzero(np.bincount(pairs)))

    def siblings(self, column: Column) -> list[Column]:
        """Return all the fields of the objects that a column is a field of."""
        return [c for c in self.columns.values() if column.parent and c.parent == column.parent]

    def determines(self, columns: Sequence[str], other: str) -> bool:
        """Return whether `other` is a function of those columns, where it is filled."""
        filled = self[other].filled
        groups, codes = self.groups(columns)[filled], self[other].codes[filled]
        last = np.zeros(len(self), dtype=codes.dtype)
        last[groups] = codes
        return bool((last[groups] == codes).all())


def usual_column(role: str, columns: Iterable[Column]) -> Column | None:
    by_field = {column.field: column for column in columns}
    return by_field.get(usual(role, list(by_field)) or "")


def split_cell(cell: Any, separator: str) -> list[Any]:
    """Split a cell such as "a, b" or "(a, b)"."""
    if not (text := trimmed(cell)):
        return []
    if not separator or not isinstance(cell, str):
        return [cell]
    inner = text[1:-1] if text[0] + text[-1] in ("()", "[]") else text
    return [part.strip(" '\"") for part in inner.split(None if separator == " " else separator)]


def is_count(label: str) -> bool:
    return label.isascii() and label.isdecimal() and len(label) < 5

"""Knowing the rows of totals under a spreadsheet's votes."""

import re

import numpy as np

from dissensus.readers.plain.profile import Column
from dissensus.readers.plain.reading import Reading
from dissensus.readers.tables import as_number, trimmed

LONGEST = 24  # characters of a word or a figure
_WORD = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計"
    r"|average|mean|count)( [^\W\d]+)?:?",
    re.IGNORECASE,
)


def rows_of_totals(reading: Reading) -> np.ndarray:
    """A mask of the rows with figures for votes, and a word such as "Total" in place of an item.

    "Total" may be a text too. Then it has an id or an annotator, or labels that other rows have.
    """
    table, (ids, texts) = reading.table, reading.item
    text = table[texts[0]] if texts else Column("", [""], np.zeros(len(table), dtype=int))
    people = () if reading.ROW_IS_ITEM else reading.annotators
    naming = [*(table[name] for name in ids), *people]
    suspects = text.where(map(_could_be_a_total, text.values))
    for column in reading.votes if suspects.any() else ():
        suspects &= column.where(map(_is_figure, column.values))
    if naming and suspects.any():
        is_named = [c.filled & ~c.where(map(_is_word, c.values)) for c in naming]
        suspects &= ~np.all(is_named, axis=0)

    def is_total(position: int) -> bool:
        row = table.row(position)
        votes = [trimmed(row[column.name]) for column in reading.votes]
        earlier = {
            trimmed(c.values[code]) for c in reading.votes for code in c.codes[:position][:100]
        }
        are_labels = not position or earlier.issuperset(filter(None, votes))
        if _is_word(text.values[text.codes[position]]):
            return bool(naming) or not are_labels
        if ids and _is_word(row[ids[0]]):
            return True
        if text.filled[position] or any(
            c.filled[position] and not _is_word(row[c.name]) for c in naming
        ):
            return False
        return any(map(_is_word, row.values())) or bool(
            naming and any(votes) and (ids or not are_labels)
        )

    rows = np.flatnonzero(suspects) if naming or texts else np.flatnonzero(suspects)[-3:]
    return np.isin(np.arange(len(table)), [row for row in rows[-1000:].tolist() if is_total(row)])


def _could_be_a_total(text: object) -> bool:
    is_long = isinstance(text, str) and len(text) > LONGEST and text[0] != "="
    return not is_long and (_is_figure(text) or _is_word(text))


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) <= LONGEST and bool(_WORD.fullmatch(cell.strip()))


def _is_figure(cell: object) -> bool:
    text = trimmed(cell)
    is_number = len(text) <= LONGEST and as_number(text.rstrip("%")) is not None
    return not text or text[0] == "=" or is_number

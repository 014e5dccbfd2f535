"""Recognising the rows of totals under a spreadsheet's votes."""

import re

import numpy as np

from dissensus.readers.plain.reading import Reading
from dissensus.readers.tables import as_number, trimmed

LONGEST = 24  # characters of a word such as "Grand total", or of a figure
_WORD = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計"
    r"|average|mean|count)( [^\W\d]+)?:?",
    re.IGNORECASE,
)


def rows_of_totals(reading: Reading) -> np.ndarray:
    """Return a mask of the rows with figures for votes, and a word such as "Total" for an item.

    "Total" may be a text too. Then its row has an id or an annotator, or labels that others have.
    """
    table, (ids, texts) = reading.table, reading.item
    naming = [*(table[name] for name in ids), *(() if reading.ROW_IS_ITEM else reading.annotators)]
    suspects = np.ones(len(table), dtype=bool)
    for text in (table[name] for name in texts[:1]):
        suspects &= text.where(_is_figure(cell) or _is_word(cell) for cell in text.values)
    for column in reading.votes if suspects.any() else ():
        suspects &= column.where(map(_is_figure, column.values))
    if naming and suspects.any():
        suspects &= ~np.all([c.filled & ~c.where(map(_is_word, c.values)) for c in naming], axis=0)

    def is_total(position: int) -> bool:
        row = table.row(position)
        text, votes = texts and row[texts[0]], {trimmed(row[c.name]) for c in reading.votes} - {""}
        earlier = {trimmed(x) for c in reading.votes for x in c.cells[: min(position, 100)]}
        are_labels = not position or votes <= earlier
        if _is_word(text) or (ids and _is_word(row[ids[0]])):
            return bool(naming) or not are_labels
        names = (row[column.name] for column in naming if column.filled[position])
        if (texts and trimmed(text)) or not all(map(_is_word, names)):
            return False
        return any(map(_is_word, row.values())) or bool(
            naming and votes and (ids or not are_labels)
        )

    rows = np.flatnonzero(suspects)[-1000 if naming or texts else -3 :]
    return np.isin(np.arange(len(table)), list(filter(is_total, rows.tolist())))


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) <= LONGEST and bool(_WORD.fullmatch(cell.strip()))


def _is_figure(cell: object) -> bool:
    text = trimmed(cell)
    return text[:1] in ("", "=") or (
        len(text) <= LONGEST and as_number(text.rstrip("%")) is not None
    )

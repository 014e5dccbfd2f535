"""Knowing the row of totals under a spreadsheet's votes."""

import re
from collections.abc import Collection

from dissensus.data.readers.plain.layout import Layout
from dissensus.data.tables import Row, as_number, trimmed

LONGEST_WORD = 24
_WORD = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計"
    r"|average|mean|count)( [^\W\d]+)?:?",
    re.IGNORECASE,
)


def is_total(row: Row, layout: Layout, labels: Collection[str] | None) -> bool:
    """Whether a row has figures for votes, and a word such as "Total" in place of an item.

    "Total" may be a text too. Then it has an id or an annotator, or some of the `labels` so far.
    """
    item = layout.item
    text = row.get(item.text[0]) if item.text else None
    if isinstance(text, str) and len(text) > LONGEST_WORD:
        return False
    text, cells = trimmed(text), [trimmed(row.get(name)) for name in layout.votes]
    if not (_is_figure(text) or _WORD.fullmatch(text)) or not all(map(_is_figure, cells)):
        return False
    naming = [trimmed(row.get(name)) for name in (*item.id, layout.annotator) if name]
    are_labels = not labels or all(cell in labels for cell in cells if cell)
    if _WORD.fullmatch(text):
        return not all(naming) if naming else not are_labels
    if item.id and _WORD.fullmatch(naming[0]):
        return True
    if text or any(name and not _WORD.fullmatch(name) for name in naming):
        return False
    has_word = any(_WORD.fullmatch(trimmed(cell)) for cell in row.values())
    return has_word or bool(naming and any(cells) and (item.id or not are_labels))


def _is_figure(cell: str) -> bool:
    return not cell or cell[0] == "=" or as_number(cell.rstrip("%")) is not None

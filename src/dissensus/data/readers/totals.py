"""Knowing the row of totals under a spreadsheet's votes."""

import re
from collections.abc import Collection

from dissensus.data.readers.layout import Layout
from dissensus.data.tables import Row, as_number, trimmed

_WORD = re.compile(
    r"\s*((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計"
    r"|average|mean|count)( [^\W\d]+)?:?\s*",
    re.IGNORECASE,
)


def is_total(row: Row, layout: Layout, labels: Collection[str] | None) -> bool:
    """Whether a row has only figures: after a word such as "Total", or about no item.

    "Total" may be a text too. Then it has an id or an annotator, or some of the `labels` so far.
    """
    start = next(filter(None, row.values()), "")
    word = start if isinstance(start, str) and _WORD.fullmatch(start) else None
    item = layout.item
    if word is None and any(map(row.get, item.text or item.id)):
        return False
    if not all(_is_figure(trimmed(cell)) for cell in row.values() if cell != word):
        return False
    naming = [trimmed(row.get(name)) for name in (*item.id, layout.annotator) if name]
    cells = [cell for name in layout.votes if (cell := trimmed(row.get(name)))]
    are_labels = not labels or all(cell in labels for cell in cells)
    if word is None:
        return not any(naming) and (bool(item.id) or not are_labels) and bool(cells)
    if word not in map(row.get, item.text):
        return True
    return not all(naming) if naming else not are_labels


def _is_figure(cell: str) -> bool:
    return not cell or cell[0] == "=" or as_number(cell.rstrip("%")) is not None

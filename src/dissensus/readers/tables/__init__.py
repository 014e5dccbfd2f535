"""Tables in any container, read row by row, with every cell as it was typed."""

from dissensus.readers.tables.cells import as_number, as_text, structured, trimmed
from dissensus.readers.tables.headers import HEADER_WITHIN
from dissensus.readers.tables.opening import open_table, sources
from dissensus.readers.tables.table import Row, Table, listed

__all__ = [
    "HEADER_WITHIN",
    "Row",
    "Table",
    "as_number",
    "as_text",
    "listed",
    "open_table",
    "sources",
    "structured",
    "trimmed",
]

"""Read any file format as a table, row by row, with every cell as it was typed."""

# ruff: noqa: F401
from dissensus.readers.tables.cells import as_number, as_text, parse_number, structured, trimmed
from dissensus.readers.tables.opening import open_table, sources
from dissensus.readers.tables.table import SAMPLED_ROWS, Row, Table, listed

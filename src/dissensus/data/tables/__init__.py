"""Tables in any container, read row by row, with every cell as it was typed."""

from dissensus.data.tables.opening import HEADER_WITHIN, Row, Table, as_text, open_table

__all__ = ["HEADER_WITHIN", "Row", "Table", "as_text", "open_table"]

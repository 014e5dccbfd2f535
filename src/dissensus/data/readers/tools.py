"""Knowing which tool wrote a table, before any guess at its columns."""

from dissensus.config.data import DataSettings
from dissensus.data.readers import (
    appen,
    argilla,
    doccano,
    label_studio,
    label_studio_flat,
    mturk,
    potato,
    prodigy,
    toloka,
)
from dissensus.data.readers.columns import RETURNED_ID, USUAL, as_list, plain
from dissensus.data.readers.export import Export
from dissensus.data.readers.text_columns import PAIRS
from dissensus.data.tables import Table
from dissensus.data.tables.headers import IsHeader

TOOLS = (label_studio, prodigy, mturk, toloka, appen, argilla, potato, label_studio_flat, doccano)
TOOL_COLUMNS = ("HITId", "ASSIGNMENT:worker_id", "ASSIGNMENT:assignment_id", "INPUT:text")
LONGEST_NAME = 60


def read_export(table: Table, data: DataSettings) -> Export | None:
    """None for a plain table."""
    return next((tool.read(table, data) for tool in TOOLS if tool.fits(table)), None)


def header_test(data: DataSettings) -> IsHeader:
    """A header has several short names, one of which is usual or is given in a key."""
    given = [name for names in dict(data.columns).values() for name in as_list(names)]
    usual = " ".join([*USUAL.values(), PAIRS.replace(",", "")]).split()
    known = {plain(name) for name in (*given, *usual, *TOOL_COLUMNS, RETURNED_ID)} - {""}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell[: 10 * LONGEST_NAME]) for cell in cells if cell]
        short = all(len(name) < LONGEST_NAME or name in known for name in names)
        return len(names) > 1 and short and not known.isdisjoint(names)

    return is_header

"""Knowing which tool wrote a table, before any guess at its columns."""

from dissensus.config.data import DataSettings
from dissensus.readers.columns.names import USUAL
from dissensus.readers.columns.roles import RETURNED_ID, as_list, plain
from dissensus.readers.columns.texts import PAIRS
from dissensus.readers.tables import Table
from dissensus.readers.tables.headers import IsHeader
from dissensus.readers.tools import (
    appen,
    appen_json,
    argilla,
    doccano,
    label_studio,
    label_studio_flat,
    label_studio_storage,
    mturk,
    potato,
    prodigy,
    toloka,
)
from dissensus.readers.tools.bundles import unbundled
from dissensus.readers.tools.records import ToolExport

TOOLS = (
    appen_json,
    label_studio,
    label_studio_storage,
    prodigy,
    mturk,
    toloka,
    appen,
    argilla,
    potato,
    label_studio_flat,
    doccano,
)
TOOL_COLUMNS = ("HITId", "ASSIGNMENT:worker_id", "ASSIGNMENT:assignment_id", "INPUT:text")
LONGEST_NAME = 60


def read_export(table: Table, data: DataSettings) -> ToolExport | None:
    """None for a plain table."""
    tool = next((tool for tool in TOOLS if tool.fits(table)), None)
    return unbundled(tool.read(table, data), data) if tool else None


def header_test(data: DataSettings) -> IsHeader:
    """A header has two names that are usual or are given in a key, or one among short names."""
    given = [name for names in dict(data.columns).values() for name in as_list(names)]
    usual = " ".join([*USUAL.values(), PAIRS.replace(",", "")]).split()
    known = {plain(name) for name in (*given, *usual, *TOOL_COLUMNS, RETURNED_ID)} - {""}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell[: 10 * LONGEST_NAME]) for cell in cells if cell]
        short = all(len(name) < LONGEST_NAME or name in known for name in names)
        return len(names) > 1 and len(known.intersection(names)) >= (1 if short else 2)

    return is_header

"""Recognising which tool wrote a table, before any guess at its columns."""

from dissensus.config.data import DataSettings
from dissensus.readers.columns.names import USUAL
from dissensus.readers.columns.roles import RETURNED_ID, as_list, plain
from dissensus.readers.columns.texts import PAIRS
from dissensus.readers.tables import Table
from dissensus.readers.tables.headers import IsHeader
from dissensus.readers.tools import (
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
from dissensus.readers.tools.bundles import unbundled
from dissensus.readers.tools.export import ToolExport

# Each returns None for a table without its tool's signature. The first that reads it wins.
READERS = (
    *(appen.read_json, label_studio.read, label_studio.read_storage, prodigy.read, mturk.read),
    *(toloka.read, appen.read_csv, argilla.read, potato.read, label_studio_flat.read, doccano.read),
)
TOOL_COLUMNS = ("HITId", "ASSIGNMENT:worker_id", "ASSIGNMENT:assignment_id", "INPUT:text")
LONGEST_NAME = 60


def read_export(table: Table, data: DataSettings) -> ToolExport | None:
    """Read a tool's export, or return None for a plain table."""
    exports = filter(None, (read(table, data) for read in READERS))
    return next((unbundled(export, data) for export in exports), None)


def header_test(data: DataSettings) -> IsHeader:
    """Return a test for a header: it has two usual or given names, or one among short names."""
    given = [name for _, names in data.columns for name in as_list(names)]
    usual = " ".join([*(USUAL[x] for x in ("id", "text", "annotator", "label", "split")), PAIRS])
    known = {plain(name) for name in (*given, *usual.split(), *TOOL_COLUMNS, RETURNED_ID)} - {""}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell[: 10 * LONGEST_NAME]) for cell in cells if cell]
        short = all(len(name) < LONGEST_NAME or name in known for name in names)
        return len(names) > 1 and len(known.intersection(names)) >= (1 if short else 2)

    return is_header

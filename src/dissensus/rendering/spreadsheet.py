"""Writing CSV that a spreadsheet shows as it is, and never runs."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dissensus.files import writing
from dissensus.readers.tables import as_text
from dissensus.readers.tables.formulas import guarded


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], encoding: str = "utf-8-sig"
) -> None:
    """Without a byte-order mark, Excel would read the file in the local code page."""
    with writing(path, encoding) as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> str:
    return guarded(as_text(cell))

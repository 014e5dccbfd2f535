"""Write CSV files whose cells a spreadsheet never runs as formulas."""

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
    """Write a CSV file, by default with the byte-order mark that Excel needs to detect UTF-8."""
    with writing(path, encoding) as file:
        writer = csv.writer(file)
        writer.writerow(map(_escaped, header))
        writer.writerows(map(_escaped, row) for row in rows)


def _escaped(cell: Any) -> str:
    return guarded(as_text(cell))

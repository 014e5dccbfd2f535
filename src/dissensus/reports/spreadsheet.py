"""Writing CSV that a spreadsheet shows as it is, and never runs."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dissensus.data.tables import as_text
from dissensus.files import writing

FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], encoding: str = "utf-8-sig"
) -> None:
    """Without a byte-order mark, Excel would read the file in the local code page."""
    with writing(path, encoding) as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> str:
    text = as_text(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text

"""Escape text that a spreadsheet would run as a formula, with a leading `'`, and undo that."""

import re
from typing import Any

_FORMULA = re.compile(r"'*([\t\r]|\s*[=+@-])")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# A pair of columns from each table that we write. In any other, a `'` is the user's own.
OURS = (
    {"predicted", "score"},
    {"confidence", "voted_by"},
    {"tally", "repeatable"},
    {"skill", "lean"},
)


def guarded(text: str) -> str:
    """Put a `'` before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: Any) -> Any:
    """Remove the `'` that `guarded` adds."""
    is_escaped = isinstance(cell, str) and cell[:1] == "'" and guarded(cell[1:]) == cell
    return cell[1:] if is_escaped else cell


def bare(text: str) -> str:
    """Remove any escaping `'` for a comparison, without knowing who added it."""
    return text.lstrip("'") if text[:1] == "'" and _FORMULA.match(text) else text

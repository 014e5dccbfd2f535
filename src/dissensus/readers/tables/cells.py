"""Parse the value of one cell."""

import ast
import json
import math
import re
from typing import Any

_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|\.\d+)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WORDS = re.compile(r"[^\W\d]\S*\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{6}")
# A value in a printed list, and the bare gap that numpy leaves before the next one.
_ELEMENT = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d.]+|None|[]}])(\s+(?![\s,:\]}]))?"""
)


def as_text(cell: Any) -> str:
    """Write a typed cell as a person would: 3 for 3.0, and nothing for a missing value."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def trimmed(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else as_text(cell).strip()


def as_number(cell: Any) -> float | None:
    """Return the number in a cell, or None. A comma may stand for the decimal point."""
    text = trimmed(cell).replace("−", "-")
    if not _NUMBER.fullmatch(text):
        return None
    return float(text.replace(",", "."))


def parse_number(value: Any) -> float | None:
    """Return a cell as a finite number, or None. A comma may be the decimal point.

    Unlike `as_number`, it accepts exponents, and rejects "1,250", which may be 1250 or 1.25.
    """
    text = str(value).strip().replace("−", "-")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and not _THOUSANDS.fullmatch(text) else None


def is_sentence(text: str) -> bool:
    """Return whether a text has three words or more, and is not a printed list or object."""
    return bool(_WORDS.search(text[:200])) and text[0] not in "[{"


def structured(cell: Any) -> Any:
    """Parse a list or an object written as JSON or printed by pandas. Other cells are unchanged."""
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return cell
    for parse in (json.loads, _printed):
        try:
            value = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list | dict):
            return value
    return cell


def _printed(text: str) -> Any:
    return ast.literal_eval(_ELEMENT.sub(lambda match: match[1] + ("," if match[2] else ""), text))

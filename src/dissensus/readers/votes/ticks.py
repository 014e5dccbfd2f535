"""Answers that are given as a column for each option."""

from collections.abc import Mapping, Sequence
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables import Table, trimmed
from dissensus.readers.votes.labels import NOTHING_TICKED, label_key

TICKED = {"1", "true", "t", "yes", "y", "x", "on", "checked", "present", "✓", "✔", "☑", "✅"}
UNTICKED = {"", "0", "false", "f", "no", "n", "off", "unchecked", "absent", "-", "☐"}


def is_ticked(cell: Any, option: str = "") -> bool | None:
    """None if the cell is neither. Forms write the option's own name, or a code: "1 Present"."""
    text = label_key(trimmed(cell))
    if text and text == label_key(option):
        return True
    word = text.partition(" ")[0]
    return True if word in TICKED else False if word in UNTICKED else None


def holds_ticks(table: Table, name: str) -> bool:
    ticks = {is_ticked(row.get(name), name) for row in table.sample}
    return None not in ticks and any(trimmed(row.get(name)) for row in table.sample)


def ticked_columns(row: Mapping[str, Any], columns: Sequence[str], place: str) -> list[str]:
    ticks = {name: is_ticked(row.get(name), name) for name in columns}
    for name, tick in ticks.items():
        if tick is None:
            raise DissensusError(
                f'{place}: "{trimmed(row[name])[:60]}" under {name} is neither ticked nor '
                "unticked. Write 1 or 0."
            )
    return ticked(ticks)


def ticked(options: Mapping[str, Any]) -> list[str]:
    """The options whose value is true. To tick none is an answer too."""
    return [name for name, tick in options.items() if tick] or [NOTHING_TICKED]

"""Read the annotation lead's final labels from a table with the columns `id` and `label`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dissensus.data.annotations import LABEL_SEPARATOR, Annotations, Item, Scale
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import named, usual
from dissensus.readers.tables import listed, open_table, trimmed
from dissensus.readers.tables.formulas import bare
from dissensus.readers.votes.labels import NOTHING_TICKED, label_key, list_separator


def with_decisions(annotations: Annotations, source: Any) -> Annotations:
    """Add the decisions in a file or a DataFrame. A row with an empty label decides nothing."""
    table = open_table(source, lambda cells: all(_columns(cells)))
    id_column, label_column = _columns(table.columns)
    if not (id_column and label_column):
        raise DissensusError(
            f"The decisions need the columns id and label. {table.source} has: "
            f"{listed(table.columns)}."
        )
    keys: dict[str, set[str]] = {}
    for item in annotations.items + annotations.unvoted:
        for name in (item.id, item.key):
            keys.setdefault(bare(name.strip()), set()).add(item.key)
    decided: dict[str, str] = {}
    for number, row in table.rows():
        id_, cell = trimmed(row.get(id_column)), row.get(label_column)
        if not trimmed(cell):
            continue
        key, *others = sorted(keys.get(bare(id_), ())) or [""]
        label = _on_scale(cell, annotations.scale)
        if not key:
            raise table.error(number, f'no item has the id "{id_}". Use the ids in labels.csv.')
        if others:
            raise table.error(number, f'the id "{id_}" may be {key} or {others[0]}. Write which.')
        if label is None:
            raise table.error(
                number,
                f'the label "{trimmed(cell)}" is none of {listed(annotations.scale.labels)}. '
                "Correct it, or list a new label in data.labels.",
            )
        if decided.setdefault(key, label) != label:
            raise table.error(number, f'the id "{id_}" has two decisions. Keep one.')

    def decide(items: list[Item]) -> list[Item]:
        return [
            x._replace(decision=decided[x.key], decided_by="") if x.key in decided else x
            for x in items
        ]

    return replace(
        annotations, items=decide(annotations.items), unvoted=decide(annotations.unvoted)
    )


def _columns(names: Sequence[str]) -> tuple[str | None, str | None]:
    return named("id", names) or usual("id", names), named("label", names)


def _on_scale(cell: Any, scale: Scale) -> str | None:
    """Return the label as the scale spells it, or None if it is not on the scale."""
    spelling = {label_key(label): label for label in scale.labels}
    whole = spelling.get(label_key(trimmed(cell)))
    if whole or scale.name != "multilabel":
        return whole
    text = trimmed(cell).removeprefix("[").removesuffix("]")
    written = [part.strip(" '\"") for part in text.split(list_separator(text))]
    parts = cell if isinstance(cell, list) else written
    ticks = {label_key(trimmed(part)) for part in parts} - {NOTHING_TICKED, ""}
    if not ticks <= spelling.keys():
        return None
    return LABEL_SEPARATOR.join(label for key, label in spelling.items() if key in ticks)

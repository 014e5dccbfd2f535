"""Unfold nested records into plain rows and columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from dissensus.readers.columns import roles
from dissensus.readers.columns.roles import first_named, plain, usual
from dissensus.readers.plain.profile import Column, Profile
from dissensus.readers.tables import SAMPLED_ROWS, Row, Table, as_text, structured

DEEPEST = 2  # lists of items, such as a record's paragraphs and their sentences
MOST_FIELDS = 40
OUTER, INNER = "outer_key", "inner_key"


def unfolded(table: Table, path: str = "", depth: int = 0) -> Iterator[tuple[str, Profile]]:
    """Yield the table as it is, and then with a row for each object that a column lists."""
    profile = _with_fields(_without_headers(Profile.of(_melted(table))))
    outer = [c for c in profile.columns.values() if depth < DEEPEST and not c.parent]
    listings = {c.name: _fields(c) for c in outer if any(map(_are_objects, c.sample))}
    listings = {name: fields for name, fields in listings.items() if not usual("start", fields)}
    texts = [c for c in profile.columns.values() if c.parent in listings and c.lists_texts]
    if len(profile) == 1 and texts:  # one record that lists texts only wraps its items
        listings = {column.parent: listings[column.parent] for column in texts}
    else:
        yield path, profile
    for name, fields in listings.items():
        inner = _exploded(profile.table, name, fields)
        for inner_path, view in unfolded(inner, f"{path}.{name}".lstrip("."), depth + 1):
            if inner_path.endswith((name, *fields)):  # and not a list beside this one
                yield inner_path, view


def _without_headers(profile: Profile) -> Profile:
    """Drop the copies of the header in files that were pasted together."""
    again = np.ones(len(profile), dtype=bool)
    for name, column in list(profile.columns.items())[:3]:
        again &= column.where(value == name for value in column.values)
    return profile.without(again, "the header again")


def _with_fields(profile: Profile) -> Profile:
    """Add a column for each field of a column's objects, such as `votes.label`."""
    for column in list(profile.columns.values()):
        if column.is_structured and any(map(_groups_votes, column.sample)):
            column = replace(column, values=list(map(_flattened, column.values)))
        if not column.is_structured or len(fields := _fields(column)) > MOST_FIELDS:
            continue
        cells = list(map(_opened, column.values)) if fields else []
        for field in fields:
            values = [_field(cell, field) for cell in cells]
            inner = Column(f"{column.name}.{field}", values, column.codes, column.name)
            profile.columns.setdefault(inner.name, inner)
    return profile


def _groups_votes(cell: Any) -> bool:
    """Return whether a cell is like {question: {"people": votes}}, and so names no annotators."""
    fields = _flattened(cell).values() if _opened(cell) is not cell else ()
    lists = [list(map(as_text, field)) for field in fields if isinstance(field, list)]
    return any(len(set(parts)) < len(parts) for parts in lists)


def _flattened(cell: Any) -> Row:
    parts = objects_in(cell)
    return {f"{own.get('annotator')}.{name}": own[name] for own in parts for name in list(own)[1:]}


def _opened(cell: Any) -> Any:
    """Convert {annotator: object} to a list of objects. Any other cell is only parsed."""
    cell = structured(cell)
    if isinstance(cell, dict) and _are_objects(list(cell.values())):
        return [{"annotator": name, **part} for name, part in cell.items()]
    return cell


def objects_in(cell: Any) -> list[Row]:
    cell = _opened(cell)
    return cell if _are_objects(cell) else [cell] if isinstance(cell, dict) else []


def _are_objects(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(x, dict) for x in cell)


def _fields(column: Column) -> list[str]:
    return list({str(name): 0 for cell in column.sample for x in objects_in(cell) for name in x})


def _field(cell: Any, field: str) -> Any:
    if isinstance(cell, dict):
        return cell.get(field)
    return [part.get(field) for part in cell] if _are_objects(cell) else None


def _exploded(table: Table, listing: str, fields: list[str]) -> Table:
    """Give each listed object a row. The record's own id, text and label are renamed."""
    usual_names = (roles.USUAL["id"], roles.USUAL["text"], roles.LABELS)
    taken = {*map(plain, fields), *map(plain, " ".join(usual_names).split())}
    outer = {n: f"record.{n}" if plain(n) in taken else n for n in table.columns if n != listing}

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table.rows():
            record = {new: row.get(old) for old, new in outer.items()}
            yield from ((number, record | part) for part in objects_in(row.get(listing)))

    columns = [*fields, *outer.values()]
    return replace(table, columns=columns, rows=rows, is_typed=True, is_keyed=False)


def _melted(table: Table) -> Table:
    """Give each label of {outer: {inner: label}} a row, if the inner keys share their labels."""
    inner = table.columns[1:] if table.is_keyed else []
    columns = [Column(name, [], np.empty(0)) for name in inner[:MOST_FIELDS]]
    if not inner or any(c.is_label or c.is_seat(roles.PEOPLE) for c in columns):
        return table

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table.rows():
            (_, outer), *answers = row.items()
            for name, answer in answers:
                cells = answer if isinstance(answer, dict) else {"label": answer}
                yield number, {OUTER: outer, INNER: name, **cells}

    first = [row for _, row in islice(rows(), 10 * SAMPLED_ROWS)]
    fields = list({name: 0 for row in first for name in row})
    if all(len(row) == len(fields) for row in first) and fields != [OUTER, INNER, "label"]:
        return replace(table, columns=fields, rows=rows)

    labels = [as_text(row.get("label", row)) for row in first]
    is_one_scale = 2 * len(set(labels)) <= len(labels) and not first_named(["text"], inner)
    if not is_one_scale or any(len(label) > 30 for label in labels):
        return table
    return replace(table, columns=[OUTER, INNER, "label"], rows=rows)

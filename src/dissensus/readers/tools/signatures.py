"""Recognise which tool wrote a table, and split the tasks that bundle several items."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dissensus.config.data import DataSettings
from dissensus.readers.columns.items import PAIRS
from dissensus.readers.columns.roles import RETURNED_ID, USUAL, as_list, key, named, plain
from dissensus.readers.tables import Row, Table, as_text, listed, structured, trimmed
from dissensus.readers.tables.table import IsHeader
from dissensus.readers.tools import (
    argilla,
    crowd,
    doccano,
    label_studio,
    label_studio_flat,
    potato,
    prodigy,
)
from dissensus.readers.tools.export import ExportRow, ToolExport, columns_of, without_prefix

# Each returns None for a table without its tool's signature. The first that reads it wins.
READERS = (
    *(crowd.read_appen_json, label_studio.read, label_studio.read_storage, prodigy.read),
    *(crowd.read_mturk, crowd.read_toloka, crowd.read_appen_csv, argilla.read, potato.read),
    *(label_studio_flat.read, doccano.read),
)
TOOL_COLUMNS = ("HITId", "ASSIGNMENT:worker_id", "ASSIGNMENT:assignment_id", "INPUT:text")
LONGEST_NAME = 60
_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d+)(\D*)")

Series = dict[str, dict[str, str]]  # names, by what they share and then by their number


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


def unbundled(export: ToolExport, data: DataSettings) -> ToolExport:
    """Give each item of a bundle, such as text1 with label1, an entry of its own.

    Label Studio's Repeater keeps the items in a list, and numbers its questions from 0. Two
    questions about a pair of texts look the same as a bundle, so a bundle is only split when the
    user asks for a question without its number.
    """
    questions = export.questions
    fields = _series(export.columns)
    series = {stem: names for stem, names in _series(questions).items() if stem not in questions}
    lists = _lists(export) if any("0" in names for names in series.values()) else []
    asked = {
        stem: names
        for stem, names in series.items()
        if (lists and "0" in names) or any(names.keys() <= each.keys() for each in fields.values())
    }
    if not asked:
        return export
    stem = named(without_prefix(data.question or data.columns.label or ""), list(asked))
    if stem is None:
        stem, names = next(iter(asked.items()))
        advice = f"If {listed(list(names.values()), 3)} are one question about several items"
        return replace(export, advice=f"{advice}: {key('question', stem)}")
    numbered = {name for field in fields.values() for name in field.values()}
    shared = [name for name in export.columns if name not in (*numbered, *lists)]

    def entries() -> Iterator[ExportRow]:
        for entry in export.entries():
            for number, question in asked[stem].items():
                cells = {name: entry.cells.get(f.get(number, "")) for name, f in fields.items()}
                for name in lists:
                    cells |= _element(name, entry.cells.get(name), int(number))
                if not any(map(trimmed, cells.values())):  # the last bundle may not be full
                    continue
                cells |= {name: entry.cells.get(name) for name in shared if name not in cells}
                answers = [x._replace(values={stem: x.values.get(question)}) for x in entry.answers]
                task = entry.cells.get(export.id_column, entry.id)
                id_ = f"{as_text(entry.number if task is None else task)}/{number}"
                yield ExportRow(entry.number, id_, cells, answers, {stem: entry.gold.get(question)})

    ratings = [stem] if next(iter(asked[stem].values())) in export.ratings else []
    boxes = {stem: export.boxes.get(next(iter(asked[stem].values())), [])}
    items = ToolExport(export.tool, export.table, columns_of(entries()), [stem], entries)
    return replace(items, ratings=ratings, boxes=boxes, snapshot=export.snapshot)


def _lists(export: ToolExport) -> list[str]:
    """Return the fields that are always a list, with an entry for every numbered question."""
    last = max(int(number) for names in _series(export.questions).values() for number in names)
    cells = {x: [structured(e.cells.get(x)) for e in export.entries()] for x in export.columns}
    lists = {name: own for name, own in cells.items() if all(isinstance(x, list) for x in own)}
    return [name for name, own in lists.items() if max(map(len, own)) > last]


def _element(name: str, cell: object, place: int) -> Row:
    """Return the fields of one item in a list."""
    for element in structured(cell)[place : place + 1]:
        return element if isinstance(element, dict) else {name: element}
    return {}


def _series(names: Iterable[str]) -> Series:
    series: Series = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault((match[1] + match[3]).strip("._- ") or "answer", {})[match[2]] = name
    return {stem: members for stem, members in series.items() if len(members) > 1}

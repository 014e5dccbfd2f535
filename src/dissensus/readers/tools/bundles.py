"""Exports whose task bundles several items: text1 with label1, text2 with label2, and so on.

Label Studio's Repeater keeps the items in a list instead, and numbers its questions from 0.

Two questions about one pair of texts look the same, so a bundle is only opened when the user asks
for a question without its number.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import key, named
from dissensus.readers.tables import Row, as_text, listed, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolExport, columns_of, without_prefix

_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d+)(\D*)")

Series = dict[str, dict[str, str]]  # names, by what they share and then by their number


def unbundled(export: ToolExport, data: DataSettings) -> ToolExport:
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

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
from dissensus.readers.tools.records import ExportRow, ToolExport, without_prefix

_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d+)(\D*)")

Series = dict[str, dict[str, str]]  # names, by what they share and then by their number


def unbundled(export: ToolExport, data: DataSettings) -> ToolExport:
    questions = {question.name: question for question in export.questions}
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
                answers = [
                    answer._replace(values={stem: answer.values.get(question)})
                    for answer in entry.answers
                ]
                task = entry.cells.get(export.id_column, entry.id)
                id_ = f"{as_text(entry.number if task is None else task)}/{number}"
                yield ExportRow(entry.number, id_, cells, answers, {stem: entry.gold.get(question)})

    question = replace(questions[next(iter(asked[stem].values()))], name=stem)
    columns = list(dict.fromkeys(name for entry in entries() for name in entry.cells))
    return ToolExport(
        export.tool, export.table, columns, [question], entries, snapshot=export.snapshot
    )


def _lists(export: ToolExport) -> list[str]:
    """The fields that are a list in every task, and in one as long as its questions are many."""
    numbers = (
        int(n) for names in _series(q.name for q in export.questions).values() for n in names
    )
    last = max(numbers)
    longest = dict.fromkeys(export.columns, 0)
    for entry in export.entries():
        for name in list(longest):
            if isinstance(cell := structured(entry.cells.get(name)), list):
                longest[name] = max(longest[name], len(cell))
            else:
                del longest[name]
    return [name for name, length in longest.items() if length > last]


def _element(name: str, cell: object, place: int) -> Row:
    """The fields of one item in a list."""
    for element in structured(cell)[place : place + 1]:
        return element if isinstance(element, dict) else {name: element}
    return {}


def _series(names: Iterable[str]) -> Series:
    series: Series = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault((match[1] + match[3]).strip("._- ") or "answer", {})[match[2]] = name
    return {stem: members for stem, members in series.items() if len(members) > 1}

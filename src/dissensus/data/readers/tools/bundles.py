"""Exports whose task bundles several items: text1 with label1, text2 with label2, and so on.

Two questions about one pair of texts look the same, so a bundle is only opened when the user asks
for a question without its number.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import key, named
from dissensus.data.readers.tools.records import ExportRow, ToolExport, without_prefix
from dissensus.data.tables import as_text, listed, trimmed

_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d+)(\D*)")

Series = dict[str, dict[str, str]]  # names, by what they share and then by their number


def unbundled(export: ToolExport, data: DataSettings) -> ToolExport:
    questions = {question.name: question for question in export.questions}
    fields = _series(export.columns)
    asked = {
        stem: names
        for stem, names in _series(questions).items()
        if stem not in questions and any(names.keys() <= field.keys() for field in fields.values())
    }
    if not asked:
        return export
    stem = named(without_prefix(data.question or data.columns.label or ""), list(asked))
    if stem is None:
        stem, names = next(iter(asked.items()))
        advice = f"If {listed(list(names.values()), 3)} are one question about several items"
        return replace(export, advice=f"{advice}: {key('question', stem)}")
    numbered = {name for field in fields.values() for name in field.values()}
    shared = [name for name in export.columns if name not in numbered]

    def entries() -> Iterator[ExportRow]:
        for entry in export.entries():
            for number, question in asked[stem].items():
                cells = {name: entry.cells.get(f.get(number, "")) for name, f in fields.items()}
                if not any(map(trimmed, cells.values())):  # the last bundle may not be full
                    continue
                cells |= {name: entry.cells.get(name) for name in shared if name not in cells}
                answers = [
                    answer._replace(values={stem: answer.values.get(question)})
                    for answer in entry.answers
                ]
                id_ = f"{as_text(entry.number if entry.id is None else entry.id)}/{number}"
                yield ExportRow(entry.number, id_, cells, answers, {stem: entry.gold.get(question)})

    question = replace(questions[next(iter(asked[stem].values()))], name=stem)
    columns = list(dict.fromkeys([*fields, *shared]))
    return ToolExport(export.tool, export.table, columns, [question], entries)


def _series(names: Iterable[str]) -> Series:
    series: Series = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault((match[1] + match[3]).strip("._- ") or "answer", {})[match[2]] = name
    return {stem: members for stem, members in series.items() if len(members) > 1}

"""Collecting the items and votes of a plain table, once its reading is settled."""

import math
from dataclasses import replace

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns.items import ItemColumns
from dissensus.readers.columns.roles import first_named
from dissensus.readers.plain import names
from dissensus.readers.plain.long import Long, Ticks
from dissensus.readers.plain.reading import Reading, names_of
from dissensus.readers.plain.totals import rows_of_totals
from dissensus.readers.tools.flat import seconds
from dissensus.readers.votes.collector import Collector, ItemBuilder
from dissensus.readers.votes.labels import LabelVocabulary
from dissensus.readers.votes.scales import DeclaredScale

MAX_VOTES = 10_000_000


def collect(
    reading: Reading, data: DataSettings, labels: LabelVocabulary, rows: np.ndarray | None = None
) -> Collector:
    """`rows` is a mask of those to read, for a trial."""
    table, columns = reading.table, item_columns(reading)
    collector = Collector(table.table, columns, labels)
    collector.notes.append(reading.description())
    totals = rows_of_totals(reading)
    collector.left_out += table.left_out + [
        (n, "a row of totals") for n in table.numbers[totals].tolist()
    ]
    if isinstance(reading, Ticks):
        collector.question = DeclaredScale(boxes=list(names_of(reading.votes)))
    elif data.scale == "multilabel" and _has_a_row_for_each_tick(reading, labels):
        collector.rows_are_ticks = True
        collector.notes.append("An annotator's rows on one item were read as their ticks.")
    _check_blank_texts(reading)
    if rows is not None:
        columns.extras = []
    names_needed = {*columns.defining, *columns.extras, *columns.traits, columns.group} - {""}
    needed = [(name, table[name].cells) for name in names_needed]
    # Rows that only repeat their item's cells need not be looked at again.
    is_plain = len(names_needed) == len({*columns.defining}) and not (
        reading.IS_WHOLE or columns.returned_id
    )
    alike = table.groups(columns.defining).tolist() if is_plain and needed else range(len(table))
    timed = None if reading.IS_WHOLE else first_named(names.SECONDS, columns.extras)
    times = list(map(seconds, table[timed].cells)) if timed else [math.nan] * len(table)
    numbers, items = table.numbers.tolist(), reading.items.tolist()
    made: dict[int, int] = {}  # ids, where the table has none
    drafts: dict[int, ItemBuilder] = {}
    count, vote, ballots = 0, collector.vote, reading.ballots
    for position in np.flatnonzero(~totals if rows is None else ~totals & rows).tolist():
        number, draft = numbers[position], drafts.get(alike[position])
        if draft is None:
            row = {name: cells[position] for name, cells in needed}
            made_id = None if columns.id else made.setdefault(items[position], len(made) + 1)
            draft = drafts[alike[position]] = collector.item(number, row, made_id)
        for annotator, cell in ballots(position) or [(NO_ANNOTATOR, "")]:
            vote(number, draft, annotator, cell, times[position])
            count += 1
            if columns.traits:
                collector.describe(annotator, row)
        if count > MAX_VOTES:
            raise table.table.error(
                number, f"this takes the votes past {MAX_VOTES:,}. Is it a count?"
            )
    return collector


def item_columns(reading: Reading) -> ItemColumns:
    given, (id_, text) = reading.search.item, reading.item
    columns = replace(given, id=[n for n in id_ if n != given.returned_id], text=list(text))
    read = [*reading.votes, *reading.annotators]
    taken = {*names_of(read), *(column.parent for column in read)}
    outer = [name for name, column in reading.table.columns.items() if not column.parent]
    columns.extras = [name for name in columns.others(outer) if name not in taken]
    return columns


def _has_a_row_for_each_tick(reading: Reading, labels: LabelVocabulary) -> bool:
    """So it has if no cell lists several."""
    column = reading.votes[0]
    if not (isinstance(reading, Long) and reading.annotators) or column.is_structured:
        return False
    return not any(isinstance(labels.spelt(cell, ""), tuple) for cell in column.values)


def _check_blank_texts(reading: Reading) -> None:
    """Merged cells, saved as CSV, leave the text only on an item's first row."""
    table, (id_, text) = reading.table, reading.item
    if id_ or reading.IS_WHOLE or not text:
        return
    blank = ~np.any([table[name].filled for name in text], axis=0)
    people = [len(np.unique(column.codes[blank])) for column in reading.annotators]
    if blank.sum() > min([*people, max(5, int(reading.items.max()) // 2)]):
        raise table.table.error(
            table.numbers[blank][0],
            f"the text is empty, as in {blank.sum():,} rows, and no id says which item they "
            "are about. Fill the texts down, or name a column of ids with data.columns.id=NAME",
        )

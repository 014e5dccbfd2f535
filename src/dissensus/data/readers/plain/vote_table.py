"""Votes in a plain table: a row for each vote, or a row for each item."""

import math
from collections.abc import Iterator

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.readers.columns.roles import first_named, key, named, one_question
from dissensus.data.readers.plain.doubts import doubts
from dissensus.data.readers.plain.identity import check_identity, telling_apart
from dissensus.data.readers.plain.layout import Layout, find_layout
from dissensus.data.readers.plain.row_votes import RowVotes
from dissensus.data.readers.plain.totals import is_total
from dissensus.data.readers.tools.flat import seconds
from dissensus.data.readers.votes.collector import Collector
from dissensus.data.readers.votes.labels import LabelVocabulary
from dissensus.data.readers.votes.scales import DeclaredScale
from dissensus.data.tables import Row, Table, as_text, listed, structured, trimmed

QUESTION_COLUMNS = ("question", "task", "aspect", "criterion", "dimension")


def collect(
    table: Table, data: DataSettings, labels: LabelVocabulary, is_alone: bool = True
) -> Collector:
    """A table that is not alone may have no column for the question that the others have."""
    layout = find_layout(table, data)
    votes = RowVotes(table, layout, data)
    collector = _collect(layout, votes, data, labels, is_alone)
    may_be_apart = layout.shape == "votes" and not data.columns.id and collector.replaced()
    if may_be_apart and (apart := telling_apart(table, layout)):
        layout.guesses.append(
            f"Rows with the same id differ, so items were told apart by {listed(apart)}. If they "
            f"are one, and the last votes count, add {key('columns.id', layout.item.id)}"
        )
        layout.item.id = apart
        collector = _collect(layout, votes, data, labels, is_alone)
    if not data.columns.id:
        check_identity(collector, layout, votes.is_whole)
    if not votes.is_whole:
        collector.guesses += doubts(collector, layout, data)
    return collector


def _collect(
    layout: Layout, votes: RowVotes, data: DataSettings, labels: LabelVocabulary, is_alone: bool
) -> Collector:
    collector = Collector(votes.table, layout.item, labels)
    collector.notes.append(layout.summary())
    collector.guesses += layout.guesses + votes.guesses
    if layout.shape == "choices":
        collector.question = DeclaredScale(boxes=layout.votes)
    if data.scale == "multilabel" and _has_a_row_for_each_tick(votes.table, layout, labels):
        collector.rows_are_ticks = True
        collector.notes.append("An annotator's rows on one item were read as their ticks.")
    numbers: dict[object, int] = {}  # with no ids, the rows of one text are one item
    has_id, has_traits = bool(layout.item.id), bool(layout.item.traits)
    time_column = "" if votes.is_whole else layout.seconds
    for number, row in _rows(layout, data, collector, is_alone):
        made_id = None
        if not has_id:
            text = tuple(as_text(row.get(name)) for name in layout.item.text)
            made_id = numbers.setdefault(number if votes.is_whole else text, len(numbers) + 1)
        draft = collector.item(number, row, made_id)
        time = seconds(row.get(time_column)) if time_column else math.nan
        for annotator, cell in votes.read(number, row) or [(NO_ANNOTATOR, "")]:
            collector.vote(number, draft, annotator, cell, time)
            if has_traits:
                collector.describe(annotator, row)
    return collector


def _has_a_row_for_each_tick(table: Table, layout: Layout, labels: LabelVocabulary) -> bool:
    """So it has if no cell lists several."""
    if layout.shape != "label" or not layout.annotator:
        return False
    cells = (structured(row.get(layout.votes[0])) for _, row in table.rows())
    return not any(
        isinstance(cell, list | dict) or isinstance(labels.spelt(cell, ""), tuple) for cell in cells
    )


def _rows(
    layout: Layout, data: DataSettings, collector: Collector, is_alone: bool
) -> Iterator[tuple[int, Row]]:
    """The rows that answer the question."""
    table = collector.table
    column, question = _question(table, layout, data, is_alone)
    first, named_columns = table.columns[0], [*layout.item.defining, *layout.votes]
    for number, row in table.rows():
        if row.get(first) == first and all(row.get(name) == name for name in named_columns):
            collector.leave_out(number, "the header again")
        elif is_total(row, layout, collector.labels.places):
            collector.leave_out(number, "a row of totals")
        elif question is not None and trimmed(row.get(column)) != question:
            collector.leave_out(number, "another question")
        else:
            yield number, row


def _question(
    table: Table, layout: Layout, data: DataSettings, is_alone: bool
) -> tuple[str, str | None]:
    """The column that names a row's question, and the one to read if there are several."""
    free = [name for name in layout.item.extras if name not in layout.item.id]
    column = first_named(QUESTION_COLUMNS, free) or ""
    if not (column or is_alone):
        return "", None
    keys = layout.item.id or layout.item.text
    if not named("question", free):  # the others are vaguer: one person must answer several
        keys = [*keys, layout.annotator]
    asked: dict[tuple[str, ...], set[str]] = {}
    for _, row in table.rows() if column else ():
        item = tuple(as_text(row.get(name)) for name in keys)
        asked.setdefault(item, set()).add(trimmed(row.get(column)))
    if data.question or any(len(questions) > 1 for questions in asked.values()):
        return column, one_question(
            sorted(set().union(*asked.values())), data.question, table.source
        )
    return column, None

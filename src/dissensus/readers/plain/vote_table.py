"""Collecting the items and votes of a plain table, once its reading is settled."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns.items import ItemColumns, given_columns, usual_split
from dissensus.readers.columns.roles import as_list, usual
from dissensus.readers.columns.texts import usual_texts
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.plain.long import Long, Ticks
from dissensus.readers.plain.reading import Reading, names_of
from dissensus.readers.plain.shares import Shares
from dissensus.readers.plain.totals import rows_of_totals
from dissensus.readers.tools.flat import seconds
from dissensus.readers.votes.labels import LabelVocabulary
from dissensus.readers.votes.scales import DeclaredScale
from dissensus.readers.votes.vote_file import ItemBuilder, Vote, VoteFile

MAX_VOTES = 10_000_000


def collect(
    reading: Reading, data: DataSettings, labels: LabelVocabulary, rows: np.ndarray | None = None
) -> VoteFile:
    """Collect the reading's items and votes, or for a trial only those of the mask `rows`."""
    table, columns = reading.table, item_columns(reading)
    columns.extras = columns.extras if rows is None else []
    file = VoteFile(table.table, columns, labels)
    file.notes.append(reading.description())
    if isinstance(reading, Shares) and reading.search.key != reading.KEY:
        file.guesses.append(
            "The numbers were read as shares of votes, for task=soft_label. "
            "If they are ratings, add data.scale=ordinal"
        )
    totals = rows_of_totals(reading)
    file.left_out += table.left_out
    file.left_out += [(number, "a row of totals") for number in table.numbers[totals].tolist()]
    if isinstance(reading, Ticks):
        file.question = DeclaredScale(boxes=list(names_of(reading.votes)))
    elif isinstance(reading, Long) and not reading.is_named:
        file.question = DeclaredScale(reading.votes[0].name)
    if data.scale == "multilabel" and _has_a_row_for_each_tick(reading, labels):
        file.rows_are_ticks = True
        file.notes.append("An annotator's rows on one item were read as their ticks.")
    _check_blank_texts(reading)
    _add_rows(file, reading, np.flatnonzero(~totals if rows is None else ~totals & rows).tolist())
    return file


def collect_texts(
    plain: PlainTable, data: DataSettings, labels: LabelVocabulary, textless: list[VoteFile]
) -> VoteFile | None:
    """Collect only a table's texts, for the `textless` votes. Return None if it may hold votes."""
    table = plain.table
    columns = given_columns(table.columns, data, table.source)
    columns.text = columns.text or usual_texts(table.columns, table.sample)
    shared = [f.columns.id for f in textless if set(f.columns.id) <= set(table.columns)]
    columns.id = columns.id or next(iter(shared), []) or as_list(usual("id", table.columns))
    columns.split = columns.split or usual_split(table.columns, table.sample)
    columns.extras = columns.others(table.columns)
    may_hold_votes = usual("annotator", columns.extras) or plain.choice(DataSettings()).survivors
    if not columns.text or (may_hold_votes and not (textless and columns.id)):
        return None
    file = VoteFile(table, columns, labels)
    file.notes.append("Only its texts were read. If it has votes, add data.columns.label=NAME")
    for number, row in table.rows():
        file.item(number, row, f"{Path(str(table.source)).stem}-{number}")
    return file


def _add_rows(file: VoteFile, reading: Reading, positions: list[int]) -> None:
    table, columns = reading.table, file.columns
    needed = {x: table[x].cells for x in (*columns.defining, *columns.attributes, *columns.traits)}
    # A row that only repeats its item's cells needs no second look.
    can_skip = needed.keys() == {*columns.defining} and not (columns.group or columns.returned_id)
    can_skip &= bool(needed) and not reading.ROW_IS_ITEM
    alike = table.groups(columns.defining).tolist() if can_skip else range(len(table))
    timed = None if reading.ROW_IS_ITEM else usual("seconds", columns.extras)
    times = table[timed].mapped(seconds) if timed else [math.nan] * len(table)
    numbers, item_numbers = table.numbers.tolist(), reading.items.tolist()
    made_ids: dict[int, int] = {}  # where the table has none
    items: dict[int, ItemBuilder] = {}
    for position in positions:
        number, item = numbers[position], items.get(alike[position])
        if item is None:
            row = {name: cells[position] for name, cells in needed.items()}
            made = (
                None
                if columns.id
                else made_ids.setdefault(item_numbers[position], len(made_ids) + 1)
            )
            item = file.item(number, row, made)
            item.shares = reading.shares(position) or item.shares
            if can_skip:
                items[alike[position]] = item
        for annotator, cell in reading.ballots(position) or [(NO_ANNOTATOR, "")]:
            name = file.annotator(annotator)
            file.add_vote(Vote(item, number, name, times[position]), cell)
            if columns.traits:
                file.add_traits(name, row)
        if len(file.votes) > MAX_VOTES:
            raise table.error(position, f"this takes the votes past {MAX_VOTES:,}. Is it a count?")


def item_columns(reading: Reading) -> ItemColumns:
    given, (id_, text) = reading.search.item, reading.item
    columns = replace(given, id=[n for n in id_ if n != given.returned_id], text=list(text))
    read = [*reading.votes, *reading.annotators]
    taken = {*names_of(read), *(column.root for column in read)}
    outer = [name for name, column in reading.table.columns.items() if not column.parent]
    columns.extras = [name for name in columns.others(outer) if name not in taken]
    return columns


def _has_a_row_for_each_tick(reading: Reading, labels: LabelVocabulary) -> bool:
    """Return whether the votes are in a long table in which no cell lists several labels."""
    column = reading.votes[0]
    if not (isinstance(reading, Long) and reading.annotators) or column.is_structured:
        return False
    return not any(isinstance(labels.parse(cell, ""), tuple) for cell in column.values)


def _check_blank_texts(reading: Reading) -> None:
    """Refuse merged cells saved as CSV, which leave the text only on an item's first row."""
    table, (id_, text) = reading.table, reading.item
    if id_ or reading.ROW_IS_ITEM or not text:
        return
    blank = ~np.any([table[name].filled for name in text], axis=0)
    people = [len(np.unique(column.codes[blank])) for column in reading.annotators]
    if blank.sum() > min([*people, max(5, int(reading.items.max()) // 2)]):
        raise table.error(
            int(blank.argmax()),
            f"the text is empty, as in {blank.sum():,} rows, and no id says which item they "
            "are about. Fill the texts down, or name a column of ids with data.columns.id=NAME",
        )

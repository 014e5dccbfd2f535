"""Collect the items and votes of a plain table, once its reading has been chosen."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns.items import ItemColumns, given_columns, usual_split, usual_texts
from dissensus.readers.columns.roles import as_list, usual
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.plain.long import Long, Ticks
from dissensus.readers.plain.reading import Reading, names_of
from dissensus.readers.plain.wide import Shares
from dissensus.readers.tables import as_number, trimmed
from dissensus.readers.tools.flat import seconds
from dissensus.readers.votes.labels import LabelVocabulary
from dissensus.readers.votes.scales import DeclaredScale
from dissensus.readers.votes.vote_file import ItemBuilder, Vote, VoteFile

MAX_VOTES = 10_000_000
LONGEST = 24  # characters of a word such as "Grand total", or of a figure
_WORD = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計"
    r"|average|mean|count)( [^\W\d]+)?:?",
    re.IGNORECASE,
)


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
    """Add the items and votes in those rows of the reading's table to the file."""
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
            if not columns.id:
                made_ids.setdefault(item_numbers[position], len(made_ids) + 1)
            item = file.item(number, row, made_ids.get(item_numbers[position]))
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
    """Return the columns that describe the items of a reading."""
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


def rows_of_totals(reading: Reading) -> np.ndarray:
    """Return a mask of the rows with figures for votes, and a word such as "Total" for an item.

    "Total" may be a text too. Then its row has an id or an annotator, or labels that others have.
    """
    table, (ids, texts) = reading.table, reading.item
    naming = [*(table[name] for name in ids), *(() if reading.ROW_IS_ITEM else reading.annotators)]
    suspects = np.ones(len(table), dtype=bool)
    for text in (table[name] for name in texts[:1]):
        suspects &= text.where(_is_figure(cell) or _is_word(cell) for cell in text.values)
    for column in reading.votes if suspects.any() else ():
        suspects &= column.where(map(_is_figure, column.values))
    if naming and suspects.any():
        suspects &= ~np.all([c.filled & ~c.where(map(_is_word, c.values)) for c in naming], axis=0)

    def is_total(position: int) -> bool:
        row = table.row(position)
        text, votes = texts and row[texts[0]], {trimmed(row[c.name]) for c in reading.votes} - {""}
        earlier = {trimmed(x) for c in reading.votes for x in c.cells[: min(position, 100)]}
        are_labels = not position or votes <= earlier
        if _is_word(text) or (ids and _is_word(row[ids[0]])):
            return bool(naming) or not are_labels
        names = (row[column.name] for column in naming if column.filled[position])
        if (texts and trimmed(text)) or not all(map(_is_word, names)):
            return False
        has_only_figures = bool(naming and votes and (ids or not are_labels))
        return has_only_figures or any(map(_is_word, row.values()))

    rows = np.flatnonzero(suspects)[-1000 if naming or texts else -3 :]
    return np.isin(np.arange(len(table)), list(filter(is_total, rows.tolist())))


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) <= LONGEST and bool(_WORD.fullmatch(cell.strip()))


def _is_figure(cell: object) -> bool:
    text = trimmed(cell)
    is_number = len(text) <= LONGEST and as_number(text.rstrip("%")) is not None
    return is_number or text[:1] in ("", "=")

"""The votes in one row of a plain table, for each shape that the table may have."""

from collections.abc import Callable

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.readers.plain.label_cells import LabelCells, Votes
from dissensus.data.readers.plain.layout import Layout
from dissensus.data.readers.votes.labels import label_key
from dissensus.data.readers.votes.ticks import ticked_columns
from dissensus.data.tables import Row, Table, as_number, structured, trimmed

MAX_COUNTED_VOTES = 10_000_000


class RowVotes:
    """`read(number, row)` gives a row's votes. `is_whole` says that they are all of its item's."""

    def __init__(self, table: Table, layout: Layout, data: DataSettings) -> None:
        self.table, self.columns, self.annotator = table, layout.votes, layout.annotator
        self.voters = layout.voters
        self.missing = set(map(label_key, data.missing))
        self.guesses: list[str] = []
        self.is_whole = layout.shape in ("votes", "counts")
        self._counted, self._writes_unticked = 0, False
        self.read: Callable[[int, Row], Votes]
        match layout.shape:
            case "label":
                cells = LabelCells(table, layout, data)
                self.read, self.is_whole, self.guesses = cells.read, cells.is_whole, cells.guesses
            case "votes":
                self.read = self._annotators
            case "counts":
                self.read = self._counts
            case "choices":
                self.read = self._choices
                boxes = {trimmed(row.get(n)).lower() for row in table.sample for n in self.columns}
                self._writes_unticked = not boxes.isdisjoint(("0", "0.0", "false", "no"))

    def _annotators(self, number: int, row: Row) -> Votes:
        votes = [(name, structured(row[name])) for name in self.columns if trimmed(row.get(name))]
        return (
            [(row.get(self.voters[name]), cell) for name, cell in votes] if self.voters else votes
        )

    def _counts(self, number: int, row: Row) -> Votes:
        votes: Votes = []
        for name, cell in self._cells(row).items():
            count = as_number(cell or 0)
            if count is None or count < 0 or not count.is_integer():
                raise self.table.error(
                    number,
                    f'"{cell[:60]}" under {name} is no number of votes. Write a whole number.',
                )
            self._counted += int(count)
            if self._counted > MAX_COUNTED_VOTES:
                raise self.table.error(
                    number, f"{name} takes the votes past {MAX_COUNTED_VOTES:,}. Is it a count?"
                )
            votes += [(NO_ANNOTATOR, name)] * int(count)
        return votes

    def _choices(self, number: int, row: Row) -> Votes:
        """In a table that writes 0 for an unticked box, a row of empty cells is no vote."""
        cells = self._cells(row)
        if self._writes_unticked and not any(cells.values()):
            return []
        ticks = ticked_columns(cells, self.columns, self.table.place(number))
        return [(row.get(self.annotator), ticks)]

    def _cells(self, row: Row) -> dict[str, str]:
        cells = {name: trimmed(row.get(name)) for name in self.columns}
        return {
            name: "" if label_key(cell) in self.missing else cell for name, cell in cells.items()
        }

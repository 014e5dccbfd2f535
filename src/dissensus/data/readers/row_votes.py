"""The votes in one row of a plain table, for each shape that the table may have."""

from collections.abc import Callable
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.readers.columns import key, usual
from dissensus.data.readers.labels import label_key
from dissensus.data.readers.layout import Layout
from dissensus.data.readers.ticks import ticked, ticked_columns
from dissensus.data.readers.wide import have_one_total
from dissensus.data.tables import Row, Table, as_number, listed, structured, trimmed
from dissensus.errors import DissensusError

Votes = list[tuple[Any, Any]]  # annotator, and the cell that holds the label

MAX_COUNTED_VOTES = 10_000_000


class RowVotes:
    """`read(number, row)` gives a row's votes. `is_whole` says that they are all of its item's."""

    def __init__(self, table: Table, layout: Layout, data: DataSettings) -> None:
        self.table, self.columns, self.annotator = table, layout.votes, layout.annotator
        self.missing = set(map(label_key, data.missing))
        self.guesses: list[str] = []
        self.is_whole = layout.shape in ("votes", "counts")
        self._counted = 0
        self._writes_unticked = self._are_ticks = False
        readers: dict[str, Callable[[int, Row], Votes]] = {
            "label": self._label,
            "votes": self._annotators,
            "counts": self._counts,
            "choices": self._choices,
        }
        self.read = readers[layout.shape]
        if layout.shape == "label":
            self._weigh_structures(data)
        elif layout.shape == "choices":
            cells = [trimmed(row.get(name)) for row in table.sample for name in self.columns]
            self._writes_unticked = any(
                cell.lower() in ("0", "0.0", "false", "no") for cell in cells
            )

    def _annotators(self, number: int, row: Row) -> Votes:
        return [(name, structured(row[name])) for name in self.columns if trimmed(row.get(name))]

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

    def _label(self, number: int, row: Row) -> Votes:
        """A cell may hold all of an item's votes: as a list, a map, or objects with usual names."""
        annotator, cell = row.get(self.annotator), structured(row.get(self.columns[0]))
        if isinstance(cell, str) or not isinstance(cell, list | dict):
            return [(annotator, cell)]
        return self._paired(number, structured(annotator), cell)

    def _paired(self, number: int, annotators: Any, labels: Any) -> Votes:
        is_one_person = self._are_ticks or (
            trimmed(annotators) and not isinstance(annotators, list)
        )
        if isinstance(labels, dict) and usual("label", list(labels)):
            annotator, label = self._fields(labels)
            return self._paired(number, annotators if annotator is None else annotator, label)
        if isinstance(labels, dict) and is_one_person:
            are_boxes = all(isinstance(tick, bool) for tick in labels.values())
            return [(annotators, ticked(labels) if are_boxes else labels.get("choices", labels))]
        if isinstance(labels, dict):
            return [pair for pair in labels.items() if pair[1] is not None]
        if not isinstance(labels, list) or is_one_person:
            return [(annotators, labels)]
        if labels and all(isinstance(label, dict) for label in labels):
            return [self._fields(label) for label in labels]
        if isinstance(annotators, list) and len(annotators) != len(labels):
            raise self.table.error(
                number,
                f"{len(labels)} labels by {len(annotators)} annotators. "
                "Make the two lists equally long.",
            )
        return list(zip(annotators or [NO_ANNOTATOR] * len(labels), labels, strict=True))

    def _fields(self, vote: Row) -> tuple[Any, Any]:
        annotator, label = usual("annotator", list(vote)), usual("label", list(vote))
        if label is None or vote.keys() & {"start", "start_offset"}:
            raise DissensusError(
                f"Each vote in {self.table.source} is an object with {listed(list(vote))}, and no "
                'plain "label" of the whole text. Rename that field, or give a row to each vote.'
            )
        return vote.get(annotator or ""), vote[label]

    def _weigh_structures(self, data: DataSettings) -> None:
        """A bare list is several people's votes or one person's ticks; a map may hold counts."""
        [column], sample = self.columns, self.table.sample
        cells = [structured(row.get(column)) for row in sample]
        people = [structured(row.get(self.annotator)) for row in sample]
        if any(trimmed(person) and not isinstance(person, list) for person in people):
            return
        lists = [cell for cell in cells if isinstance(cell, list)]
        maps = [cell for cell in cells if isinstance(cell, dict) and not usual("label", list(cell))]
        self.is_whole = any(isinstance(cell, list | dict) for cell in cells)
        if have_one_total([list(map(trimmed, cell.values())) for cell in maps]):
            raise DissensusError(
                f"In {self.table.source}, {column} looks like each class's count or share, and not "
                "like each annotator's label. Give a column to each class's count, and name those "
                "with data.columns.counts=[A,B]"
            )
        if maps:
            self.guesses.append(
                f"The keys in {column} were read as annotators. If they are not, name another "
                "column with data.columns.label=NAME"
            )
        is_bare = not any(people) and not any(isinstance(p, list | dict) for c in lists for p in c)
        if not (is_bare and any(len(cell) > 1 for cell in lists)):
            return
        repeats = any(len(set(cell)) < len(cell) for cell in lists)
        mostly_single = 2 * sum(len(cell) < 2 for cell in lists) > len(lists)
        self._are_ticks = not repeats and (
            data.scale == "multilabel" or (mostly_single and data.scale is None)
        )
        self.is_whole = not self._are_ticks
        if not repeats and data.scale is None:
            reading = "one person's ticks" if self._are_ticks else "several people's votes"
            override = key("scale", "nominal" if self._are_ticks else "multilabel")
            self.guesses.append(
                f"Each list in {column} was read as {reading}. If it is not, add {override}"
            )

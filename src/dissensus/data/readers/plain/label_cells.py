"""A plain table's one column of labels, whose cell may hold all of an item's votes."""

import re
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.readers.columns.roles import key, usual
from dissensus.data.readers.plain.chance import beat_chance, fall_below_chance, have_one_total
from dissensus.data.readers.plain.layout import Layout, items_repeat
from dissensus.data.readers.votes.ticks import ticked
from dissensus.data.tables import Row, Table, listed, structured, trimmed
from dissensus.errors import DissensusError

Votes = list[tuple[Any, Any]]  # annotator, and the cell that holds the label

MANY_LISTS = 5
_WORD_TAG = re.compile(r"[BI]-\w+")


class LabelCells:
    """`is_whole` says that a cell holds all of its item's votes."""

    def __init__(self, table: Table, layout: Layout, data: DataSettings) -> None:
        self.table, self.column, self.annotator = table, layout.votes[0], layout.annotator
        self.guesses: list[str] = []
        self.is_whole = self._are_ticks = False
        self._separator = ""
        self._weigh_separators(data)
        self._weigh_structures(layout, data)

    def read(self, number: int, row: Row) -> Votes:
        """Several votes come as a list, a map, or objects with usual names."""
        annotator, cell = row.get(self.annotator), structured(row.get(self.column))
        if self._separator:
            return self._paired(number, self._split(annotator) or None, self._split(cell))
        if isinstance(cell, str) or not isinstance(cell, list | dict):
            return [(annotator, cell)]
        return self._paired(number, structured(annotator), cell)

    def _split(self, cell: Any) -> list[str]:
        return (
            [part.strip() for part in trimmed(cell).split(self._separator)] if trimmed(cell) else []
        )

    def _paired(self, number: int, annotators: Any, labels: Any) -> Votes:
        if _is_choices(labels):
            return [(annotators, labels["choices"])]
        is_one_person = self._are_ticks or (
            trimmed(annotators) and not isinstance(annotators, list)
        )
        if isinstance(labels, dict) and usual("label", list(labels)):
            annotator, label = self._fields(labels)
            return self._paired(number, annotators if annotator is None else annotator, label)
        if isinstance(labels, dict) and is_one_person:
            are_boxes = all(isinstance(tick, bool) for tick in labels.values())
            return [(annotators, ticked(labels) if are_boxes else labels)]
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

    def _weigh_separators(self, data: DataSettings) -> None:
        """In "ok,ok,rude" a label repeats, so these are votes; so they are beside "ann,bo,cy"."""
        column = self.column
        rows = [row for row in self.table.sample if trimmed(row.get(column))]
        if data.scale == "nominal" or any(
            not isinstance(structured(row[column]), str) for row in rows
        ):
            return
        for separator in ",;|":
            labels = [[part.strip() for part in row[column].split(separator)] for row in rows]
            people = [trimmed(row.get(self.annotator)).split(separator) for row in rows]
            if self.annotator:
                are_votes = list(map(len, people)) == list(map(len, labels))
            else:
                are_votes = any(len(set(parts)) < len(parts) for parts in labels)
            if are_votes and 2 * sum(len(parts) > 1 for parts in labels) > len(rows):
                self._separator, self.is_whole = separator, True
                self.guesses.append(
                    f'Each cell of {column} was read as several votes, parted by "{separator}". '
                    "To read it as one label, add data.scale=nominal"
                )
                return

    def _weigh_structures(self, layout: Layout, data: DataSettings) -> None:
        """A bare list is several people's votes or one person's ticks; a map may hold counts."""
        column, sample = self.column, self.table.sample
        cells = [structured(row.get(column)) for row in sample]
        people = [structured(row.get(self.annotator)) for row in sample]
        if any(trimmed(person) and not isinstance(person, list) for person in people):
            return
        cells = [cell for cell in cells if not _is_choices(cell)]
        lists = [cell for cell in cells if isinstance(cell, list)]
        maps = [cell for cell in cells if isinstance(cell, dict) and not usual("label", list(cell))]
        self.is_whole |= any(isinstance(cell, list | dict) for cell in cells)
        if maps:
            self._weigh_maps(maps, data)
        is_bare = not any(people) and not any(isinstance(p, list | dict) for c in lists for p in c)
        if is_bare and any(len(cell) > 1 for cell in lists):
            self._weigh_lists([list(map(trimmed, cell)) for cell in lists], layout, data)

    def _weigh_maps(self, maps: list[Row], data: DataSettings) -> None:
        values = [list(map(trimmed, cell.values())) for cell in maps]
        if have_one_total(values):
            raise DissensusError(self._not_votes())
        if fall_below_chance(values) and not data.columns.label:
            raise DissensusError(
                f"In {self.table.source}, the keys in {self.column} ({listed(list(maps[0]), 5)}) "
                "agree less than chance, as classes or questions do. Give each a column or, if "
                f"they are annotators, confirm with {key('columns.label', self.column)}"
            )
        self.guesses.append(
            f"The keys in {self.column} were read as annotators. If they are not, name another "
            "column with data.columns.label=NAME"
        )

    def _weigh_lists(self, lists: list[list[str]], layout: Layout, data: DataSettings) -> None:
        repeats = any(len(set(cell)) < len(cell) for cell in lists)
        if data.scale is not None:
            self._are_ticks = data.scale == "multilabel" and not repeats
            self.is_whole = not self._are_ticks
            return
        confirm = "If they are several people's votes, add data.scale=nominal"
        if have_one_total(lists):
            raise DissensusError(f"{self._not_votes()}\n{confirm}")
        if any("O" in cell and any(map(_WORD_TAG.fullmatch, cell)) for cell in lists):
            raise DissensusError(
                f"In {self.table.source}, {self.column} holds a tag for each word, and those are "
                f"no votes on the text. {confirm}"
            )
        # Several people would sometimes agree, mostly be several, and need one row for an item.
        longer = sum(len(cell) > 1 for cell in lists)
        self._are_ticks = not repeats and (
            longer >= MANY_LISTS or 2 * longer < len(lists) or items_repeat(self.table, layout)
        )
        self.is_whole = not self._are_ticks
        read_as = f"Each list in {self.column} was read as"
        if self._are_ticks:
            self.guesses.append(f"{read_as} one person's ticks. {confirm}")
        elif not repeats:
            self.guesses.append(
                f"{read_as} several people's votes. If it is not, add data.scale=multilabel"
            )
        elif not beat_chance(lists):
            self.guesses.append(
                f"{read_as} several people's votes, though they agree no better than chance. "
                "If it has a place for each class, give each a column; if not, confirm with "
                "data.scale=nominal"
            )

    def _not_votes(self) -> str:
        return (
            f"In {self.table.source}, {self.column} looks like each class's count or share, and "
            "not like each annotator's label. Give a column to each class's count, and name those "
            "with data.columns.counts=[A,B]"
        )


def _is_choices(cell: Any) -> bool:
    """One person's ticks, as Label Studio writes them."""
    return isinstance(cell, dict) and list(cell) == ["choices"]

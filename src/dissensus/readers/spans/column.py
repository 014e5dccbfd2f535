"""`data.columns.spans`: a plain table's column that holds the annotators' spans."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from dissensus.config.data import DataSettings
from dissensus.errors import Question
from dissensus.readers.columns.roles import all_required, as_list, is_unnamed, key, named, usual
from dissensus.readers.plain.unfolding import objects_in
from dissensus.readers.spans.cells import ONLY_SPANS, lists_spans, marked_or_not, spans_in
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.votes.vote_file import VoteFile

SEARCHED_ROWS = 50  # for spans that are nested in objects


@dataclass
class SpanColumn:
    """A column of spans. The votes are read without it, and then each gets its own spans.

    A cell lists the spans of the row's one vote, maps annotators to their spans, or lists an object
    for each vote, with the spans in `field`.
    """

    table: Table
    name: str
    field: str = ""
    is_map: bool = False
    is_the_vote: bool = False  # with no other vote, a vote is "marked" or "unmarked"

    @classmethod
    def find(cls, table: Table, data: DataSettings, is_alone: bool) -> Self | None:
        """Find the column that the key names, one called `spans`, or a map of annotators' spans."""
        given, top = data.columns.spans, table.sample[:SEARCHED_ROWS]
        name = named(given or "spans", table.columns)
        maps = [n for n in table.columns if any(_maps_spans(row.get(n)) for row in top)]
        nested = [
            (parent, field)
            for parent in table.columns
            if (field := (given or "spans").removeprefix(f"{parent}."))
            and any(field in own for row in top for own in objects_in(row.get(parent)))
        ]
        cells = (row.get(name or "") for _, row in table.rows())
        if name and (given or name in maps or any(map(lists_spans, cells))):
            column = cls(table, name, is_map=name in maps)
        elif nested:
            column = cls(table, *nested[0])
        elif given and is_alone:
            column = cls(table, all_required("spans", given, table.columns, table.source)[0])
        elif maps and not (given or usual("annotator", table.columns)):
            column = cls(table, maps[0], is_map=True)
        else:
            return None
        column.is_the_vote = column._has_no_other_votes(data)
        if column.is_map and column.is_the_vote and not (given or column._spans_overlap()):
            if usual("label", table.columns) not in (None, column.name):
                return None
            raise Question(
                f"In {table.source}, {column.name} maps names to spans.",
                {"If the names are annotators": [key("columns.spans", column.name)]},
                'If they are labels, list the spans as [start, end, "LABEL"].',
            )
        return column

    def without_spans(self, data: DataSettings) -> tuple[Table, DataSettings]:
        """Return the table and the keys by which to read the votes alone."""
        table = self.table.mapped(lambda number, row: row | {self.name: self._rest(number, row)})
        keys: dict[str, Any] = {"spans": None}
        if self.is_the_vote:
            table.notes = [*table.notes, ONLY_SPANS]
            keys |= {"votes": [self.name]} if self.field or self.is_map else {"label": self.name}
        return table, data.with_columns(**keys)

    def add_to_votes(self, file: VoteFile) -> None:
        name, by_row = ".".join(filter(None, [self.name, self.field])), file.votes_by_row()
        file.notes.append(f"The spans are in {name}.")
        for number, row in (pair for pair in self.table.rows() if pair[0] in by_row):
            votes, pairs = by_row[number], self._cells(row)
            cells = [cell for _, cell in pairs]
            if self.is_map or (self.field and len(cells) != len(votes)):
                by_name = dict(pairs)
                is_clear = any(vote.annotator and vote.annotator in by_name for vote in votes)
                cells = [by_name.get(vote.annotator) for vote in votes] if is_clear else cells
            given = [spans_in(cell, self.table.place(number)) for cell in cells]
            if len(given) != len(votes) and any(given):
                raise self.table.error(
                    number,
                    f"{name} does not say which of this row's votes its spans belong to. Give "
                    "each annotator a row, or put the spans in a table and add data.spans=FILE.",
                )
            for vote, spans in zip(votes, given * len(votes), strict=False):
                if spans is not None:  # a vote with a row for each tick has the spans of them all
                    vote.spans, vote.text = (vote.spans or []) + spans, file.text(number, row)
        all_spans = [vote.spans for votes in by_row.values() for vote in votes]
        if blanks := all_spans.count(None):
            (file.notes if [] in all_spans else file.guesses).append(
                f"Votes with nothing in {name}: {blanks:,}. They were read as not asked for "
                "spans. Where an annotator marked none, write []."
            )
        items, ballots = ({(v.item, v.label * x) for v in file.votes} for x in (False, True))
        never_differ = len(items) == len(ballots) < len(file.votes)
        if never_differ and not (self.is_the_vote or usual("label", self.table.columns)):
            file.guesses.append(f"No two votes on an item differ. {self.advice}")

    @property
    def advice(self) -> str:
        return f"If only spans were asked for, add {key('columns.label', self.name)}"

    def _cells(self, row: Row) -> list[tuple[str, Any]]:
        """Return each annotator's name, if the cell gives one, and their cell of spans."""
        cell = structured(row.get(self.name))
        if self.field:
            return [(_annotator(own), own.get(self.field)) for own in objects_in(cell)]
        if self.is_map and isinstance(cell, dict):
            return [(trimmed(name), spans) for name, spans in cell.items()]
        return [("", cell)]

    def _rest(self, number: int, row: Row) -> Any:
        """Return what the row's cell says about votes."""
        if self.is_the_vote:
            place = self.table.place(number)
            votes = {who: marked_or_not(spans_in(cell, place)) for who, cell in self._cells(row)}
            return votes.get("", votes)
        objects = objects_in(row.get(self.name)) if self.field else []
        return [{k: v for k, v in own.items() if k != self.field} for own in objects] or None

    def _has_no_other_votes(self, data: DataSettings) -> bool:
        keys, columns = data.columns, self.table.columns
        if self.field:
            objects = [own for row in self.table.sample for own in objects_in(row.get(self.name))]
            return all(len(own) <= 2 and _annotator(own) for own in objects)
        if voting := [*as_list(keys.label), *as_list(keys.votes or keys.counts or keys.choices)]:
            return named(voting[0], columns) == self.name
        known = {usual(role, columns) for role in ("id", "text", "annotator", "split")}
        known |= {named(name, columns) for _, names in keys for name in as_list(names)}
        others = [x for x in columns if not (x in (self.name, *known) or is_unnamed(x))]
        if self.is_map:  # the same people's votes would be in a map with the same keys
            pairs = ((row, structured(row.get(x))) for row in self.table.sample for x in others)
            maps = ((row, cell) for row, cell in pairs if isinstance(cell, dict))
            return not any(cell.keys() & dict(self._cells(row)) for row, cell in maps)
        return not any(trimmed(row.get(name)) for _, row in self.table.rows() for name in others)

    def _spans_overlap(self) -> bool:
        """Return whether two keys' spans overlap, as annotators' do and classes' seldom do."""
        for row in self.table.sample:
            lists = [spans_in(cell, self.table.place(1)) or [] for _, cell in self._cells(row)]
            pairs = ((a, b) for x, y in combinations(lists, 2) for a in x for b in y)
            if any(a.start < b.end and b.start < a.end for a, b in pairs):
                return True
        return False


def _maps_spans(cell: Any) -> bool:
    lists = list(parsed.values()) if isinstance(parsed := structured(cell), dict) else []
    return all(isinstance(own, list | None) for own in lists) and any(map(lists_spans, lists))


def _annotator(vote: Row) -> str:
    return trimmed(vote.get(usual("annotator", list(vote)) or ""))

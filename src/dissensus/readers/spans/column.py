"""`data.columns.spans`: a plain table's column, whose cells list each annotator's spans."""

from dataclasses import dataclass, replace
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import as_list, is_unnamed, key, named, required, usual
from dissensus.readers.spans.cells import GivenSpans, lists_spans, spans_in
from dissensus.readers.spans.votes import ONLY_SPANS, marked_or_not
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.votes.collector import Collector, Vote


@dataclass
class SpanColumn:
    """The votes are read as if it were empty, and then each is given its row's spans."""

    table: Table
    name: str
    is_the_vote: bool  # whether the table has no other, so that a vote is "marked" or "unmarked"

    @classmethod
    def find(cls, table: Table, data: DataSettings, is_alone: bool) -> "SpanColumn | None":
        """The one that the key names or, without a key, one called `spans` that holds some."""
        if data.spans:
            return None
        given = data.columns.spans
        name = named(given or "spans", table.columns)
        if name is None and (nested := NestedSpans.named(table, given or "spans")):
            return nested
        if given and is_alone:
            name = required("spans", given, table.columns, table.source)
        if name is None or not (given or any(lists_spans(r.get(name)) for _, r in table.rows())):
            return None
        keyed = [key for keys in dict(data.columns).values() for key in as_list(keys)]
        if label := data.columns.label:
            return cls(table, name, named(label, table.columns) == name)
        roles = [usual(role, table.columns) for role in ("id", "text", "annotator", "split")]
        known = {name, *roles, *(named(key, table.columns) for key in keyed)}
        names_votes = data.columns.votes or data.columns.counts or data.columns.choices
        others = [column for column in table.columns if not (column in known or is_unnamed(column))]
        has_no_other = not any(trimmed(row.get(n)) for _, row in table.rows() for n in others)
        return cls(table, name, has_no_other and not names_votes)

    def for_votes(self, data: DataSettings) -> tuple[Table, DataSettings]:
        table = replace(
            self.table,
            rows=lambda: ((n, self._emptied(n, row)) for n, row in self.table.rows()),
            notes=[*self.table.notes, *[ONLY_SPANS] * self.is_the_vote],
        )
        keys = {"spans": None, "label": self.name if self.is_the_vote else data.columns.label}
        return table, data.model_copy(update={"columns": data.columns.model_copy(update=keys)})

    def give_to(self, file: Collector) -> None:
        votes = file.votes_by_row()
        file.notes.append(f"The spans are in {self.name}.")
        for number, row in self.table.rows():
            for vote, spans in self._of_each(votes.get(number, []), number, row):
                if spans is not None:  # a vote with a row for each tick has those of them all
                    vote.spans, vote.text = (vote.spans or []) + spans, file.text(number, row)
        given = [vote.spans for vote in file.votes()]
        if blanks := given.count(None):
            (file.notes if [] in given else file.guesses).append(
                f"Votes with nothing in {self.name}: {blanks:,}. They were read as not asked for "
                "spans. Where an annotator marked none, write []."
            )
        panels = [draft.votes.values() for draft in file.drafts if len(draft.votes) > 1]
        differ = any(len({vote.label for vote in panel}) > 1 for panel in panels)
        if panels and not (differ or self.is_the_vote or usual("label", self.table.columns)):
            file.guesses.append(f"No two votes on an item differ. {self.advice}")

    @property
    def advice(self) -> str:
        return f"If only spans were asked for, add {key('columns.label', self.name)}"

    def _emptied(self, number: int, row: Row) -> Row:
        spans = spans_in(row.get(self.name), self.table.place(number)) if self.is_the_vote else None
        return row | {self.name: marked_or_not(spans)}

    def _of_each(
        self, votes: list[Vote], number: int, row: Row
    ) -> list[tuple[Vote, GivenSpans | None]]:
        spans = spans_in(row.get(self.name), self.table.place(number))
        if spans and votes[1:]:
            raise self._whose(number)
        return [(vote, spans) for vote in votes]

    def _whose(self, number: int) -> Exception:
        return self.table.error(
            number,
            f"this row has several votes, so {self.name} does not say whose its spans are. "
            "Give each annotator a row, or the spans a table with data.spans=FILE.",
        )


@dataclass
class NestedSpans(SpanColumn):
    """A cell lists an object for each annotator, with their vote and their spans."""

    parent: str
    field: str

    @classmethod
    def named(cls, table: Table, name: str) -> "NestedSpans | None":
        """As `annotations.spans`, or as `spans` alone."""
        for parent in table.columns:
            field = name.removeprefix(f"{parent}.")
            if any(field in own for row in table.sample[:50] for own in _objects(row.get(parent))):
                return cls(table, f"{parent}.{field}", False, parent, field)
        return None

    def _emptied(self, number: int, row: Row) -> Row:
        objects = _objects(row.get(self.parent))
        bare = [{name: cell for name, cell in own.items() if name != self.field} for own in objects]
        return row | {self.parent: bare} if bare else row

    def _of_each(
        self, votes: list[Vote], number: int, row: Row
    ) -> list[tuple[Vote, GivenSpans | None]]:
        objects, place = _objects(row.get(self.parent)), self.table.place(number)
        if len(objects) != len(votes):  # some have no label, or are one person's
            by_name = {
                trimmed(own.get(usual("annotator", list(own)) or "")): own for own in objects
            }
            if not all(vote.annotator and vote.annotator in by_name for vote in votes):
                raise self._whose(number)
            objects = [by_name[vote.annotator] for vote in votes]
        pairs = zip(votes, objects, strict=True)
        return [(vote, spans_in(own.get(self.field), place)) for vote, own in pairs]


def _objects(cell: Any) -> list[Row]:
    cell = structured(cell)
    return cell if isinstance(cell, list) and all(isinstance(own, dict) for own in cell) else []

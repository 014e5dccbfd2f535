"""`data.columns.spans`: a plain table's column, whose cells list each annotator's spans."""

from dataclasses import dataclass, replace

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import as_list, named, required, usual
from dissensus.data.readers.spans.cells import GivenSpans, spans_in, tool_spans
from dissensus.data.readers.spans.votes import ONLY_SPANS, marked_or_not
from dissensus.data.readers.votes.collector import Collector
from dissensus.data.tables import Row, Table, structured


@dataclass
class SpanColumn:
    """The votes are read as if it were empty, and then each is given its row's spans."""

    table: Table
    name: str
    is_the_vote: bool  # whether the table has no other, so that a vote is "marked" or "unmarked"

    @classmethod
    def find(cls, table: Table, data: DataSettings, is_alone: bool) -> "SpanColumn | None":
        """The one that the key names or, without a key, one called `spans` that holds some."""
        given = data.columns.spans
        name = named(given or "spans", table.columns)
        if given and is_alone:
            name = required("spans", given, table.columns, table.source)
        if name is None or data.spans:
            return None
        if not (given or any(tool_spans(structured(row.get(name)), "") for row in table.sample)):
            return None
        keyed = [key for keys in dict(data.columns).values() for key in as_list(keys)]
        if label := data.columns.label:
            return cls(table, name, named(label, table.columns) == name)
        roles = [usual(role, table.columns) for role in ("id", "text", "annotator", "split")]
        known = {name, *roles, *(named(key, table.columns) for key in keyed)}
        names_votes = data.columns.votes or data.columns.counts or data.columns.choices
        return cls(table, name, not names_votes and known >= set(table.columns))

    def for_votes(self, data: DataSettings) -> tuple[Table, DataSettings]:
        def cell(number: int, row: Row) -> str | None:
            return marked_or_not(self._spans(number, row)) if self.is_the_vote else None

        table = replace(
            self.table,
            rows=lambda: ((n, row | {self.name: cell(n, row)}) for n, row in self.table.rows()),
            notes=[*self.table.notes, *[ONLY_SPANS] * self.is_the_vote],
        )
        keys = {"spans": None, "label": self.name if self.is_the_vote else data.columns.label}
        return table, data.model_copy(update={"columns": data.columns.model_copy(update=keys)})

    def give_to(self, file: Collector) -> None:
        votes = file.votes_by_row()
        file.notes.append(f"The spans are in {self.name}.")
        for number, row in self.table.rows():
            spans, own = self._spans(number, row), votes.get(number, [])
            if spans and own[1:]:
                raise self.table.error(
                    number,
                    f"this row has several votes, so {self.name} does not say whose its spans are. "
                    "Give each annotator a row, or the spans a table with data.spans=FILE.",
                )
            for vote in own:
                vote.spans, vote.text = spans, file.text(number, row)

    def _spans(self, number: int, row: Row) -> GivenSpans | None:
        return spans_in(row.get(self.name), self.table.place(number))

"""`data.spans`: a table with a row for each span, joined to the votes by their shared columns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dissensus.config.data import DataSettings
from dissensus.data.annotations import LeftOut
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import as_list, first_named, is_unnamed, key, named, usual
from dissensus.readers.spans.cells import MARKED, ONLY_SPANS, UNMARKED, GivenSpan, label_of, offset
from dissensus.readers.spans.placement import NO_VOTE
from dissensus.readers.tables import Row, Table, as_text, listed, open_table, trimmed
from dissensus.readers.votes.vote_file import Vote, VoteFile

Key = tuple[str, ...]
VOTE = "vote"  # the added column of "marked" and "unmarked", if there are no other votes
_AS_A_FLOAT = re.compile(r"(?<=\d)\.0$")  # as pandas saves integers in a column with gaps


class SpanTable:
    """A table of spans, and the roles of its columns."""

    def __init__(self, path: str, data: DataSettings) -> None:
        table = open_table(Path(path), lambda cells: bool(usual("start", cells)))
        self.table, self.given = table, data.columns
        self.start, self.end = (usual(role, table.columns) or "" for role in ("start", "end"))
        if not (self.start and self.end):
            raise DissensusError(
                f"{table.source} needs the columns start and end, and has: "
                f"{listed(table.columns)}. Rename them, or give data.spans a table with a row for "
                "each span."
            )
        self._quote = first_named(("span_text", "quote"), table.columns) or self._column_of_words()
        taken = (self.start, self.end, self._quote)
        self._others = [name for name in table.columns if not (name in taken or is_unnamed(name))]

    def votes(self) -> Table:
        """Derive a table of votes, with a row for each annotator and item, if there is no other.

        A vote says whether they marked anything. If two columns are named like labels, the one with
        a usual name is the vote, and the other is the span's label.
        """
        others, given = self._others, self.given
        whose = list(filter(None, map(self._column, ("id", "text", "annotator", "split"))))
        keyed = (named(n, others) for role, ns in given if role != "label" for n in as_list(ns))
        labels = [name for name in others if usual("span label", [name])]
        usual_vote = usual("label", labels) if labels[1:] else None
        vote = named(given.label, others) if given.label else usual_vote
        columns = list(dict.fromkeys(filter(None, [*whose, *keyed, vote])))

        def rows() -> Iterator[tuple[int, Row]]:
            firsts: dict[Key, tuple[int, Row]] = {}
            for number, row in self.table.rows():
                own = {name: row.get(name) for name in columns} | {VOTE: UNMARKED}
                _, first = firsts.setdefault(_key(row, columns), (number, own))
                first[VOTE] = MARKED if self._has_offsets(row) else first[VOTE]
            yield from firsts.values()

        if vote:
            return replace(self.table, columns=columns, rows=rows)
        notes = [*self.table.notes, ONLY_SPANS]
        return replace(self.table, columns=[*columns, VOTE], rows=rows, notes=notes)

    def join(self, files: list[VoteFile]) -> list[LeftOut]:
        """Give each vote its spans, and return those with no vote. No row means none marked."""
        table, files = self.table, [file for file in files if file.votes]
        theirs = [name for file in files for name in file.table.columns]
        own = [name for name in self._others if not named(name, theirs)]
        label = usual("span label", own) or usual("span label", self._others)
        shared = [name for name in self._others if name not in (*own, label)]
        if not shared:
            raise DissensusError(
                f"{table.source} shares no column with the votes. Give it those that tell whose "
                "each span is, such as the item's id and the annotator. The votes have: "
                f"{listed(theirs)}."
            )
        who = usual("annotator", own)  # a wide table, or a nested export, has no such column
        shared, votes = self._votes_by_fewest_columns(files, shared, bool(who))
        shared, parts = [*shared, *as_list(who)], (label, self._quote, named("field", own))
        left_out = []
        for number, row in (pair for pair in table.rows() if self._has_offsets(pair[1])):
            start, end = (offset(row.get(name)) for name in (self.start, self.end))
            place = table.place(number)
            if start is None or end is None:
                raise table.error(number, f"{self.start} or {self.end} is not a whole number.")
            match votes.get(_key(row, shared), []):
                case []:
                    left_out.append(LeftOut(place, NO_VOTE))
                case [vote] if vote.spans is not None:
                    kind, quote, field = (as_text(row.get(name or "")) for name in parts)
                    vote.spans.append(GivenSpan(start, end, label_of(kind), place, quote, field))
                case several:
                    raise table.error(
                        number,
                        f"{len(several)} votes have this {listed(shared)}. Add a column that both "
                        "tables have, to tell whose span it is.",
                    )
        if left_out and not any(vote.spans for each in votes.values() for vote in each):
            raise DissensusError(
                f"No row of {table.source} matches a vote on {listed(shared)}. Spell their values "
                "alike in the two tables, or rename a column that means something else in each."
            )
        labelled = f"their labels are in {label}" if label else "no column gives their labels"
        for file in files:
            file.notes.append(f"The spans were joined by {listed(shared)}, and {labelled}.")
        return left_out

    def _votes_by_fewest_columns(
        self, files: list[VoteFile], shared: list[str], by_annotator: bool
    ) -> tuple[list[str], dict[Key, list[Vote]]]:
        """Key the votes by item and annotator, adding shared columns only while keys collide.

        Another shared column, such as a confidence, may mean something else in each table.
        """
        item, who = self._column("id") or self._column("text"), self._column("annotator")
        needed = [name for name in shared if name in (item, who) or named("question", [name])]
        ordered = list(dict.fromkeys(needed + shared))
        for size in range(len(needed) if item in needed else len(ordered), len(ordered) + 1):
            votes = _votes_by_key(files, ordered[:size], by_annotator)
            if not any(each[1:] for each in votes.values()):
                break
        return ordered[:size], votes

    def _column(self, role: str) -> str | None:
        given = as_list(getattr(self.given, role))
        return first_named(given, self._others) or usual(role, self._others)

    def _has_offsets(self, row: Row) -> bool:
        """Return whether a row is a span. One without offsets says that nothing was marked."""
        return bool(trimmed(row.get(self.start)) or trimmed(row.get(self.end)))

    def _column_of_words(self) -> str | None:
        """Return the column called `text` or `span`, if its cells are as long as the spans."""
        rows = list(filter(self._has_offsets, self.table.sample))

        def is_quote(row: Row, name: str) -> bool:
            length = (offset(row.get(self.end)) or 0) - (offset(row.get(self.start)) or 0)
            words = trimmed(row.get(name))
            return abs(len(words) - length) <= 2 and offset(words) is None

        names = filter(None, (named(name, self.table.columns) for name in ("text", "span")))
        return next((n for n in names if 2 * sum(is_quote(r, n) for r in rows) > len(rows)), None)


def span_table_advice(table: Table, data: DataSettings) -> str:
    """Suggest data.spans for a table that has offsets which nothing reads."""
    columns = [usual(role, table.columns) or "" for role in ("start", "end")]
    if data.spans or not (all(columns) and isinstance(table.source, Path)):
        return ""
    if not any(all(offset(row.get(n)) is not None for n in columns) for row in table.sample):
        return ""
    return f"If each row is a span that was marked, {key('spans', str(table.source))} reads them."


def _votes_by_key(
    files: list[VoteFile], shared: list[str], by_annotator: bool
) -> dict[Key, list[Vote]]:
    votes: dict[Key, dict[int, Vote]] = defaultdict(dict)  # a vote may have a row for each tick
    for file in files:
        columns = [named(name, file.table.columns) or "" for name in shared]
        by_row = file.votes_by_row()
        for number, row in file.table.rows() if all(columns) else ():
            for vote in by_row.get(number, ()):
                vote.spans = []
                votes[*_key(row, columns), *[vote.annotator] * by_annotator][id(vote)] = vote
    return {cells: list(each.values()) for cells, each in votes.items()}


def _key(row: Row, columns: list[str]) -> Key:
    return tuple(_AS_A_FLOAT.sub("", trimmed(row.get(name))) for name in columns)

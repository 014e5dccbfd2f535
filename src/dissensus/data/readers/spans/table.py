"""`data.spans`: a table with a row for each span, joined to the votes by their shared columns."""

from collections import defaultdict
from pathlib import Path

from dissensus.data.annotations import LeftOut
from dissensus.data.readers.columns.roles import first_named, named, plain, usual
from dissensus.data.readers.spans.cells import ENDS, LABELS, STARTS, GivenSpan, label_of, offset
from dissensus.data.readers.spans.offsets import NO_VOTE
from dissensus.data.readers.votes.collector import Collector, Vote
from dissensus.data.tables import Row, Table, as_text, listed, open_table, trimmed
from dissensus.errors import DissensusError

Key = tuple[str, ...]


def join_spans(path: str, files: list[Collector]) -> list[LeftOut]:
    """Gives each vote its spans. One that has no row there marked none. Returns those left over."""
    table = open_table(Path(path), lambda cells: bool(first_named(STARTS, cells)))
    start, end = (first_named(names, table.columns) for names in (STARTS, ENDS))
    if start is None or end is None:
        raise DissensusError(
            f"{table.source} needs the columns start and end, and has: {listed(table.columns)}. "
            "Rename them, or give data.spans a table with a row for each span."
        )
    files = [file for file in files if file.votes_by_row()]
    theirs = [name for file in files for name in file.table.columns]
    others = [name for name in table.columns if name not in (start, end)]
    own = [name for name in others if not named(name, theirs)]
    label = first_named(LABELS, own) or first_named(LABELS, others)
    quote, field = _quote_column(table, start, end), named("field", own)
    shared = [name for name in others if name not in (*own, label, quote)]
    if not shared:
        raise DissensusError(
            f"{table.source} shares no column with the votes. Give it those that tell whose each "
            f"span is, such as the item's id and the annotator. The votes have: {listed(theirs)}."
        )
    who = usual("annotator", own)  # a wide table, or a nested export, has no such column
    votes, left_out = _votes_by_key(files, shared, bool(who)), []
    for number, row in table.rows():
        if not (trimmed(row.get(start)) or trimmed(row.get(end))):
            continue  # it only says that nothing was marked
        first, last, place = offset(row.get(start)), offset(row.get(end)), table.place(number)
        if first is None or last is None:
            raise table.error(number, f"{start} or {end} is no whole number. Mend that row.")
        match votes.get(_key(row, [*shared, *filter(None, [who])]), []):
            case []:
                left_out.append(LeftOut(place, NO_VOTE))
            case [vote] if vote.spans is not None:
                kind, words, within = (as_text(row.get(n or "")) for n in (label, quote, field))
                vote.spans.append(GivenSpan(first, last, label_of(kind), place, words, within))
            case several:
                raise table.error(
                    number,
                    f"{len(several)} votes have this {listed(shared)}. Add a column that both "
                    "tables have, to tell whose span it is.",
                )
    if left_out and not any(vote.spans for own in votes.values() for vote in own):
        raise DissensusError(
            f"No row of {table.source} matches a vote on {listed(shared)}. Rename any of those "
            "columns that means something else in the two tables."
        )
    return left_out


def _quote_column(table: Table, start: str, end: str) -> str | None:
    """A column of text that is the span's own, and not its item's."""

    def is_quote(row: Row, name: str) -> bool:
        length = (offset(row.get(end)) or 0) - (offset(row.get(start)) or 0)
        return len(trimmed(row.get(name))) <= length

    for name in (name for name in table.columns if plain(name) in ("text", "spantext")):
        if 2 * sum(is_quote(row, name) for row in table.sample) > len(table.sample):
            return name
    return None


def _votes_by_key(
    files: list[Collector], shared: list[str], by_annotator: bool
) -> dict[Key, list[Vote]]:
    votes = defaultdict(list)
    for file in files:
        columns = [named(name, file.table.columns) or "" for name in shared]
        by_row = file.votes_by_row()
        for number, row in file.table.rows() if all(columns) else ():
            for vote in by_row.get(number, ()):
                vote.spans = []
                votes[*_key(row, columns), *[vote.annotator] * by_annotator].append(vote)
    return votes


def _key(row: Row, columns: list[str]) -> Key:
    return tuple(trimmed(row.get(name)) for name in columns)

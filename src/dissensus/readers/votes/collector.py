"""The items and votes of one file, under the rules that hold for any export."""

import math
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.inputs import MAX_TEXT_LENGTH, Text, is_blank
from dissensus.data.words import encodable
from dissensus.readers.columns.items import ItemColumns
from dissensus.readers.spans.cells import GivenSpans
from dissensus.readers.tables import Row, Table, as_text, trimmed
from dissensus.readers.tables.formulas import bare
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.labels import Label, LabelVocabulary, label_key, parts_of
from dissensus.readers.votes.scales import DeclaredScale

NO_LABEL = "no label"
VOTED_AGAIN = "the annotator voted again on the item; the last vote counts"


@dataclass(slots=True)
class Vote:
    table: Table
    number: int  # of its row
    annotator: str
    label: Label
    seconds: float
    time: float = math.nan  # when it was last changed, if the tool says
    spans: GivenSpans | None = None  # None if its annotator was not asked for any
    text: Text = ()  # which those count in, if its own row has one


@dataclass
class Snapshot:
    """What tells an export of a whole project from an earlier one of the same project."""

    time: float = -math.inf  # of its last change
    marks: set[Hashable] = field(default_factory=set)  # that no other project's export has


@dataclass(slots=True, eq=False)
class ItemBuilder:
    """An item while its rows are being read."""

    id: str
    origin: str  # of the id: a "column" of the user's, "returned" to us, or "made" by a program
    table: Table
    number: int  # of its first row
    text: Text
    split: str = ""
    gold: Label | None = None
    decision: Label | None = None
    decided_by: str = ""
    is_copy: bool = False  # whether its only rows are tasks that we sent out
    is_pending: bool = False
    also_asked: tuple[str, ...] = ()
    task_data: Row | None = None
    groups: list[str] = field(default_factory=list)  # for each row
    extras: list[Row] = field(default_factory=list)  # for each row
    votes: dict[str | int, Vote] = field(default_factory=dict)  # by annotator, if they are named

    def cast(self, vote: Vote) -> Vote | None:
        """Of two votes by one person, the last counts. Returns the other."""
        voter = len(self.votes) if vote.annotator == NO_ANNOTATOR else vote.annotator
        other = self.votes.get(voter)
        if other and other.time > vote.time:
            return vote
        self.votes[voter] = vote
        return other


class Collector:
    def __init__(
        self, table: Table, columns: ItemColumns, labels: LabelVocabulary, tool: str = ""
    ) -> None:
        self.table, self.columns, self.labels, self.tool = table, columns, labels, tool
        self.question = DeclaredScale()
        self.rows_are_ticks = False  # then an annotator's rows on an item add up to one vote
        self._tick_rows: dict[int, int] = {}  # from such a row to the next of its vote
        self.notes, self.guesses = list(table.notes), list[str]()
        self.drafts: list[ItemBuilder] = []
        self.left_out: list[tuple[int, str]] = []
        self.traits: dict[str, dict[str, str]] = {}  # by annotator
        self.snapshot = Snapshot()
        self.returned_rows: set[int] = set()  # the tasks that we sent out
        self.voted_again: list[tuple[str, str]] = []  # the annotator, and the item's id
        self.typed_as_text: set[str] = set()  # "id" and "annotator", if a typed cell said so
        self._by_id: dict[str, ItemBuilder] = {}
        self._sharing_an_id: dict[tuple[str, Text], ItemBuilder] = {}
        self._watched = columns.defining
        self._by_cells: dict[
            tuple[Any, ...], ItemBuilder
        ] = {}  # so that an item is checked only once

    def item(self, number: int, row: Row, made_id: Any = None) -> ItemBuilder:
        """The item that a row is about. `made_id` serves where no column gives an id."""
        cells = (made_id, *map(row.get, self._watched))
        try:
            draft = self._by_cells.get(cells)
            if draft is None:
                draft = self._by_cells[cells] = self._draft(number, row, made_id)
        except TypeError:  # a cell holds a list or an object
            draft = self._draft(number, row, made_id)
        if self.columns.returned_id and self.is_returned(row):
            self.returned_rows.add(number)
            if not draft.is_copy:  # the user's own row says what its fields hold
                return draft
        if self.columns.group:
            draft.groups.append(trimmed(row.get(self.columns.group)))
        if self.columns.extras:
            extras = {name: row.get(name) for name in self.columns.extras}
            is_repeated = draft.extras and draft.extras[-1] == extras
            draft.extras.append(draft.extras[-1] if is_repeated else extras)
        return draft

    def is_returned(self, row: Row) -> bool:
        return bool(trimmed(row.get(self.columns.returned_id)))

    def vote(
        self,
        number: int,
        draft: ItemBuilder,
        annotator: Any,
        cell: Any,
        seconds: float = math.nan,
        time: float = math.nan,
    ) -> Vote | None:
        label = self.labels.recall(cell) or self.labels.read(cell, self.table.place(number))
        if label is None:
            is_empty = trimmed(cell) in ("", "[]", "{}")
            self.leave_out(number, NO_LABEL if is_empty else "the label is in data.missing")
            return None
        if self.table.is_typed and isinstance(annotator, str):
            self.typed_as_text.add("annotator")
        name = annotator.strip() if type(annotator) is str else trimmed(annotator)
        vote = Vote(self.table, number, name, label, seconds, time)
        if name and name not in draft.votes:  # as nearly all are, and quicker than `cast`
            draft.votes[name] = vote
        else:
            self.cast(draft, vote)
        return vote

    def cast(self, draft: ItemBuilder, vote: Vote) -> None:
        earlier = draft.cast(vote)
        if earlier and self.rows_are_ticks:
            ticks = sorted({*parts_of(earlier.label), *parts_of(vote.label)})
            vote.label = tuple(ticks) if ticks[1:] else vote.label
            self._tick_rows[earlier.number] = vote.number
        elif earlier:
            self.leave_out(earlier.number, VOTED_AGAIN)
            self.voted_again.append((vote.annotator, draft.id))

    def know(self, number: int, draft: ItemBuilder, cell: Any) -> None:
        """Takes the item's known answer, if the cell holds one."""
        gold = self.labels.spelt(cell, self.table.place(number))
        if gold and draft.gold and _keys(gold) != _keys(draft.gold):
            raise self.table.error(number, f'the id "{draft.id}" has two known answers. Keep one.')
        draft.gold = draft.gold or gold

    def describe(self, annotator: Any, row: Row) -> None:
        """Takes an annotator's traits from a row of theirs. The first value of each stays."""
        traits = self.traits.setdefault(trimmed(annotator), {})
        for name in self.columns.traits:
            if name not in traits and (value := trimmed(row.get(name))):
                traits[name] = value

    def leave_out(self, number: int, reason: str) -> None:
        self.left_out.append((number, reason))

    def votes(self) -> Iterator[Vote]:
        return (vote for draft in self.drafts for vote in draft.votes.values())

    def votes_by_row(self) -> dict[int, list[Vote]]:
        votes: dict[int, list[Vote]] = {}
        for vote in self.votes():
            votes.setdefault(vote.number, []).append(vote)
        for earlier, later in reversed(self._tick_rows.items()):
            votes[earlier] = votes[later]
        return votes

    def replaced(self) -> set[int]:
        """The rows whose vote gave way to a later one by the same person."""
        return {number for number, reason in self.left_out if reason == VOTED_AGAIN}

    def varying(self) -> list[str]:
        """The extra columns that differ between two rows of an item, in a sample of the items."""
        differing = {
            name
            for draft in self.drafts[:: max(1, len(self.drafts) // SAMPLED_ROWS)]
            for row in draft.extras[1:]
            for name, cell in row.items()
            if cell != draft.extras[0][name] and trimmed(cell) and trimmed(draft.extras[0][name])
        }
        return [name for name in self.columns.extras if name in differing]

    def _draft(self, number: int, row: Row, made_id: Any) -> ItemBuilder:
        text, named_split = self.text(number, row), self.columns.split
        split = self.columns.split_of(trimmed(row.get(named_split))) if named_split else ""
        id_, origin = self._id(number, row, made_id)
        draft = self._by_id.get(id_.strip())
        if draft and differ(draft.text, text):
            restarts = split and draft.split not in ("", split)  # ids may, in each split
            if origin == draft.origin != "returned" and not restarts:
                raise self.table.error(
                    number, another_text(id_, f"{self.table.unit} {draft.number}")
                )
            draft = self._sharing_an_id.get((id_.strip(), comparable(text)))
        if draft is None:
            draft = ItemBuilder(id_, origin, self.table, number, text, is_copy=True)
            self.drafts.append(draft)
            if self._by_id.setdefault(id_.strip(), draft) is not draft:
                self._sharing_an_id[id_.strip(), comparable(text)] = draft
        elif is_blank(draft.text):
            draft.text = text
        if origin == "returned":
            draft.origin = origin
        else:
            draft.is_copy = False
        if split and draft.split not in ("", split):
            raise self.table.error(number, f'the id "{id_}" is in two splits. Keep it in one.')
        draft.split = draft.split or split
        if self.columns.gold:
            self.know(number, draft, row.get(self.columns.gold))
        return draft

    def _id(self, number: int, row: Row, made_id: Any) -> tuple[str, str]:
        if self.columns.returned_id and (returned := trimmed(row.get(self.columns.returned_id))):
            return returned, "returned"
        if not self.columns.id:
            return as_text(number if made_id is None else made_id), "made"
        if self.table.is_typed and isinstance(row.get(self.columns.id[0]), str):
            self.typed_as_text.add("id")
        parts = [as_text(row.get(name)) for name in self.columns.id]
        if not any(map(str.strip, parts)):
            raise self.table.error(number, "the id is empty. Give every row its item's id.")
        return encodable(joined_id(parts)), "column"

    def text(self, number: int, row: Row) -> Text:
        cells = list(map(row.get, self.columns.text)) or [""]
        if dict in map(type, cells):
            raise self.table.error(
                number, 'the text is an object. From pandas, use orient="records".'
            )
        text = tuple(map(encodable, map(as_text, cells)))
        if sum(map(len, text)) > MAX_TEXT_LENGTH:
            raise self.table.error(
                number, f"the text is over {MAX_TEXT_LENGTH:,} characters. Split it."
            )
        return text


def joined_id(parts: Sequence[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    return "|".join(part.strip().replace("|", r"\|") for part in parts)


def another_text(id_: str, place: str) -> str:
    return (
        f'the id "{id_}" has another text on {place}. Give each text its own id, or name the '
        "right column with data.columns.id=NAME, or several with data.columns.id=[A,B]."
    )


def comparable(text: Text) -> Text:
    """Without what a round trip through a spreadsheet changes: spacing, Unicode's form, a `'`."""
    return tuple(unicodedata.normalize("NFC", " ".join(bare(part).split())) for part in text)


def differ(text: Text, second: Text) -> bool:
    """Rows after an item's first may leave the text empty."""
    if text == second or is_blank(text) or is_blank(second):
        return False
    return comparable(text) != comparable(second)


def _keys(label: Label) -> set[str]:
    return set(map(label_key, parts_of(label)))

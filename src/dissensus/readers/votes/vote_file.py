"""Define what every reader produces from one file: its items, and a long list of votes."""

import math
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dissensus.data.inputs import MAX_TEXT_LENGTH, Text, is_blank
from dissensus.data.words import encodable
from dissensus.readers.columns.items import ItemColumns
from dissensus.readers.spans.cells import GivenSpans
from dissensus.readers.tables import Row, Table, as_text, trimmed
from dissensus.readers.tables.formulas import bare
from dissensus.readers.votes.labels import Label, LabelVocabulary, label_key, parts_of
from dissensus.readers.votes.scales import DeclaredScale

# Reasons for leaving a row out.
NO_LABEL = "no label"
OTHER_QUESTION = "another question"
VOTED_AGAIN = "the annotator voted again on the item; the last vote counts"


@dataclass(slots=True, eq=False)
class ItemBuilder:
    """An item while its rows are being read."""

    id: str
    origin: str  # of the id: a user's "column", "returned" with our tasks, or "made" by a program
    table: Table
    row: int  # the number of its first row
    text: Text
    split: str = ""
    gold: Label | None = None
    decision: Label | None = None
    decided_by: str = ""
    is_copy: bool = True  # whether its only rows are tasks that we sent out
    is_pending: bool = False
    also_asked: tuple[str, ...] = ()
    task_data: Row | None = None
    shares: dict[str, float] | None = None

    def text_clash(self, place: str) -> str:
        """Return the error message for this item's id having another text at `place`."""
        return (
            f'the id "{self.id}" has another text on {place}. Give each text its own id, or name '
            "the right column with data.columns.id=NAME, or several with data.columns.id=[A,B]."
        )


@dataclass(slots=True)
class Vote:
    """One row of the long table."""

    item: ItemBuilder
    row: int  # its number in the file
    annotator: str
    seconds: float = math.nan
    time: float = math.nan  # when it was last changed, if the tool says
    spans: GivenSpans | None = None  # None if the annotator was not asked for spans
    text: Text = ()  # the copy of the text in which the spans count, if its row has one
    label: Label = ""


@dataclass
class Snapshot:
    """The marks and the time by which two exports of one project are recognised and ordered."""

    time: float = -math.inf  # of the last change
    marks: set[Hashable] = field(default_factory=set)  # that no other project's export has
    dates_deletions: bool = True  # whether deleting a vote updates `time`


class VoteFile:
    """Collects one file's items and votes. Repeated votes stay until the files are merged."""

    def __init__(
        self, table: Table, columns: ItemColumns, labels: LabelVocabulary, tool: str = ""
    ) -> None:
        self.table, self.columns, self.labels, self.tool = table, columns, labels, tool
        self.project: Hashable = object()  # shared by the files of a tool that exports several
        self.question = DeclaredScale()
        self.rows_are_ticks = False  # whether an annotator's rows on an item add up to one vote
        self.notes, self.guesses = list(table.notes), list[str]()
        self.items: list[ItemBuilder] = []
        self.votes: list[Vote] = []
        self.unlabelled: list[tuple[Vote, str]] = []  # a tool's answers with no label, and why
        self.attributes: list[tuple[Any, ...]] = []  # an item, then `columns.attributes` of a row
        self.left_out: list[tuple[int, str]] = []
        self.traits: dict[str, dict[str, str]] = {}  # by annotator
        self.snapshot = Snapshot()
        self.returned_rows: set[int] = set()  # the tasks that we sent out
        self.typed_as_text: set[str] = set()  # "id" and "annotator", if a typed cell was a string
        self._by_id: dict[str, ItemBuilder] = {}
        self._by_id_and_text: dict[tuple[str, Text], ItemBuilder] = {}  # where ids are shared
        self._by_cells: dict[tuple[Any, ...], ItemBuilder] = {}  # to check each item only once
        self._defining = columns.defining

    def item(self, number: int, row: Row, made_id: Any = None) -> ItemBuilder:
        """Return the item that a row is about. `made_id` serves where no column gives an id."""
        cells = (made_id, *map(row.get, self._defining))
        try:
            if (item := self._by_cells.get(cells)) is None:
                item = self._by_cells[cells] = self._find_or_add(number, row, made_id)
        except TypeError:  # a cell holds a list or an object
            item = self._find_or_add(number, row, made_id)
        if is_returned := self.is_returned(row):
            self.returned_rows.add(number)
        if self.columns.attributes and (item.is_copy or not is_returned):
            self.attributes.append((item, *map(row.get, self.columns.attributes)))
        return item

    def is_returned(self, row: Row) -> bool:
        return bool(self.columns.returned_id and trimmed(row.get(self.columns.returned_id)))

    def annotator(self, cell: Any) -> str:
        """Return the name in a cell, and record whether the file stores names as strings."""
        if not isinstance(cell, str):
            return normal_name(cell)
        if self.table.is_typed:
            self.typed_as_text.add("annotator")
        return cell.strip() if cell.isascii() else normal_name(cell)

    def add_vote(self, vote: Vote, cell: Any) -> None:
        """Add a vote with the label in a cell, or leave its row out if the cell has none."""
        if label := self.labels.read(cell, self.table, vote.row):
            vote.label = label
            self.votes.append(vote)
        elif trimmed(cell) in ("", "[]", "{}"):
            self.leave_out(vote.row, NO_LABEL)
        else:
            self.leave_out(vote.row, "the label is in data.missing")

    def add_gold(self, number: int, item: ItemBuilder, cell: Any) -> None:
        """Record the item's known answer, if the cell holds one."""
        gold = self.labels.parse(cell, self.table.place(number))
        if gold and item.gold and _keys(gold) != _keys(item.gold):
            raise self.table.error(number, f'the id "{item.id}" has two known answers. Keep one.')
        item.gold = item.gold or gold

    def add_traits(self, annotator: str, row: Row) -> None:
        """Record an annotator's traits from one of their rows. The first value of each stays."""
        for name in self.columns.traits:
            if value := trimmed(row.get(name)):
                self.traits.setdefault(annotator, {}).setdefault(name, value)

    def leave_out(self, number: int, reason: str) -> None:
        self.left_out.append((number, reason))

    def votes_by_row(self) -> dict[int, list[Vote]]:
        """Return the votes that each row contributes to, without those that are replaced later."""
        last = {(vote.item, vote.annotator or id(vote)): vote for vote in self.votes}
        by_row: dict[int, list[Vote]] = {}
        for vote in self.votes:
            final = last[vote.item, vote.annotator or id(vote)]
            if final is vote or self.rows_are_ticks:
                by_row.setdefault(vote.row, []).append(final)
        return by_row

    def text(self, number: int, row: Row) -> Text:
        cells = list(map(row.get, self.columns.text)) or [""]
        if dict in map(type, cells):
            problem = 'the text is an object. From pandas, use orient="records".'
            raise self.table.error(number, problem)
        text = tuple(map(encodable, map(as_text, cells)))
        check_length(text, self.table, number)
        return text

    def _find_or_add(self, number: int, row: Row, made_id: Any) -> ItemBuilder:
        text, (id_, origin) = self.text(number, row), self._id(number, row, made_id)
        split = self.columns.split and self.columns.split_of(trimmed(row.get(self.columns.split)))
        item = self._by_id.get(id_.strip())
        if item and differ(item.text, text):
            ids_restart = split and item.split not in ("", split)  # as they may in each split
            if origin == item.origin != "returned" and not ids_restart:
                raise self.table.error(number, item.text_clash(f"{self.table.unit} {item.row}"))
            item = self._by_id_and_text.get((id_.strip(), comparable(text)))
        if item is None:
            item = ItemBuilder(id_, origin, self.table, number, text)
            self.items.append(item)
            if self._by_id.setdefault(id_.strip(), item) is not item:
                self._by_id_and_text[id_.strip(), comparable(text)] = item
        elif is_blank(item.text):
            item.text = text
        if origin == "returned":
            item.origin = origin
        else:
            item.is_copy = False
        if split and item.split not in ("", split):
            raise self.table.error(number, f'the id "{id_}" is in two splits. Keep it in one.')
        item.split = item.split or split
        if self.columns.gold:
            self.add_gold(number, item, row.get(self.columns.gold))
        return item

    def _id(self, number: int, row: Row, made_id: Any) -> tuple[str, str]:
        """Return the row's item id and its origin."""
        if self.is_returned(row):
            return trimmed(row[self.columns.returned_id]), "returned"
        if not self.columns.id:
            return as_text(number if made_id is None else made_id), "made"
        if self.table.is_typed and isinstance(row.get(self.columns.id[0]), str):
            self.typed_as_text.add("id")
        parts = [as_text(row.get(name)) for name in self.columns.id]
        if not any(map(str.strip, parts)):
            raise self.table.error(number, "the id is empty. Give every row its item's id.")
        if parts[1:]:
            parts = [part.strip().replace("|", r"\|") for part in parts]
        return encodable("|".join(parts)), "column"


def check_length(text: Sequence[str], table: Table, number: int) -> None:
    if sum(map(len, text)) > MAX_TEXT_LENGTH:
        raise table.error(number, f"the text is over {MAX_TEXT_LENGTH:,} characters. Split it.")


def normal_name(cell: Any) -> str:
    """Return an annotator's name in Unicode's form NFC, since macOS may decompose accents."""
    return unicodedata.normalize("NFC", trimmed(cell))


def comparable(text: Text) -> Text:
    """Normalise what a spreadsheet may change in a text: spacing, Unicode form, a leading `'`."""
    return tuple(unicodedata.normalize("NFC", " ".join(bare(part).split())) for part in text)


def differ(text: Text, second: Text) -> bool:
    """Return whether two texts differ. An empty one matches any, as later rows may omit it."""
    if text == second or is_blank(text) or is_blank(second):
        return False
    return comparable(text) != comparable(second)


def _keys(label: Label) -> set[str]:
    return set(map(label_key, parts_of(label)))

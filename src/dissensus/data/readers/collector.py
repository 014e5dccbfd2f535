"""The rules that hold for votes from any export."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dissensus.data.annotations import NO_ANNOTATOR, Annotations, Item, LeftOut
from dissensus.data.inputs import MAX_TEXT_LENGTH
from dissensus.data.readers.columns import listed
from dissensus.data.tables import Table, as_text
from dissensus.data.words import encodable
from dissensus.errors import DissensusError

MAX_LABELS = 100
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "evaluation", "eval"), "evaluation"),
}
LIKE_MISSING = {"na", "n/a", "nan", "null", "-"}


@dataclass(slots=True)
class Draft:
    """An item while its rows are being read."""

    id: str
    number: int  # of its first row
    text: str = ""
    split: str = ""
    extras: list[Mapping[str, Any]] = field(default_factory=list)
    votes: dict[object, tuple[int, str, str]] = field(default_factory=dict)  # row, voter, label


def label_key(label: str) -> str:
    """Labels are one if they differ only in case, outer spaces, or as 1 and 1.0 do."""
    folded = unicodedata.normalize("NFC", label.strip().casefold())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded)


class Collector:
    def __init__(self, table: Table) -> None:
        self.table, self.notes = table, list(table.notes)
        self.drafts: dict[str, Draft] = {}
        self.left_out: list[tuple[int, str]] = []
        self.keys: dict[str, str] = {}  # each spelling of a label, and its key

    def item(
        self, number: int, id_: Any, text: Any, split: Any = "", extras: Mapping[str, Any] = {}
    ) -> Draft:
        """The item that a row is about. Rows after its first may leave the text empty."""
        if isinstance(text, dict):
            raise self._error(number, 'the text is an object. From pandas, use orient="records".')
        id_, text, split = as_text(id_), encodable(as_text(text)), self._split(number, split)
        if not id_.strip():
            raise self._error(number, "the id is empty. Give every row its item's id.")
        if len(text) > MAX_TEXT_LENGTH:
            raise self._error(number, f"the text is over {MAX_TEXT_LENGTH:,} characters. Split it.")
        key = id_.strip()
        draft = self.drafts.get(key)
        if draft and split and draft.split not in ("", split) and _differ(draft.text, text):
            key = f"{split}/{key}"  # the ids restart in each split
            draft = self.drafts.get(key)
        if draft is None:
            draft = self.drafts[key] = Draft(id_, number)
        if _differ(draft.text, text):
            raise self._error(
                number,
                f'the id "{id_}" has another text on {self.table.unit} {draft.number}. Give each '
                "text its own id, or name the right column with data.columns.id=NAME.",
            )
        if split and draft.split not in ("", split):
            raise self._error(number, f'the id "{id_}" is in two splits. Keep it in one.')
        draft.text, draft.split = draft.text if draft.text.strip() else text, draft.split or split
        if extras:
            draft.extras.append(extras)
        return draft

    def vote(self, number: int, draft: Draft, annotator: Any, label: Any) -> None:
        """Several choices at once make one label. Of two votes by one person, the last counts."""
        if isinstance(label, list):
            label = "|".join(sorted(as_text(one).strip() for one in label))
        label, annotator = as_text(label), as_text(annotator).strip()
        if not label.strip():
            self.leave_out(number, "no label")
            return
        if label not in self.keys:
            self._add_spelling(number, label)
        voter = len(draft.votes) if annotator == NO_ANNOTATOR else annotator
        if earlier := draft.votes.get(voter):
            self.leave_out(
                earlier[0], "the annotator voted again on the item; the last vote counts"
            )
        draft.votes[voter] = number, annotator, label

    def leave_out(self, number: int, reason: str) -> None:
        self.left_out.append((number, reason))

    def votes(self) -> Annotations:
        drafts = {key: draft for key, draft in self.drafts.items() if draft.votes}
        if not drafts:
            reasons = Counter(reason for _, reason in self.left_out)
            why = "".join(f" Left out {count:,}: {reason}." for reason, count in reasons.items())
            raise DissensusError(
                f"{self.table.source} holds no votes.{why} Export annotated items."
            )
        names = self._label_names(
            Counter(vote[2] for draft in drafts.values() for vote in draft.votes.values())
        )
        items = [
            Item(draft.id, key, (draft.text,), draft.split, extras=_commonest(draft.extras))
            for key, draft in drafts.items()
        ]
        table = [
            (position, annotator, names[label])
            for position, draft in enumerate(drafts.values())
            for _, annotator, label in draft.votes.values()
        ]
        texts = [draft.text for draft in drafts.values() if draft.text.strip()]
        if copies := len(texts) - len(set(texts)):
            self.notes.append(f"Items that repeat another id's text: {copies:,}.")
        if 0 < len(texts) < len(items):
            self.notes.append(f"Items with an empty text: {len(items) - len(texts):,}.")
        if copies and len(table) == len(items):
            self.notes.append(
                "Every id has one vote. If the ids only number the rows, "
                "group the votes by text with data.columns.id=text."
            )
        left_out = [LeftOut(f"{self.table.unit} {n}", why) for n, why in sorted(self.left_out)]
        return Annotations.of(items, table, left_out=left_out, notes=self.notes)

    def _add_spelling(self, number: int, label: str) -> None:
        self.keys[label] = label_key(label)
        if len(set(self.keys.values())) > MAX_LABELS:
            raise self._error(
                number,
                f'"{label[:60]}" takes the number of different labels past {MAX_LABELS}. Is this '
                "free text? Name the column of labels with data.columns.label=NAME.",
            )

    def _label_names(self, counted: Counter[str]) -> dict[str, str]:
        """Each spelling's label: the commonest spelling of it."""
        spellings: dict[str, list[str]] = {}
        for label in sorted(counted, key=lambda label: (-counted[label], label)):
            spellings.setdefault(self.keys[label], []).append(label)
        for key, same in spellings.items():
            if len(same) > 1:
                self.notes.append(f"Read as one label: {listed([repr(one) for one in same])}.")
            if key in LIKE_MISSING:
                self.notes.append(f'"{same[0]}" counts as a label. For no vote, empty the cell.')
        return {label: spellings[self.keys[label]][0].strip() for label in counted}

    def _split(self, number: int, cell: Any) -> str:
        name = as_text(cell).strip().lower()
        if name and name not in SPLITS:
            raise self._error(
                number,
                f'the split is "{cell}". Use train, validation or test, or rename the column.',
            )
        return SPLITS.get(name, "")

    def _error(self, number: int, problem: str) -> DissensusError:
        return DissensusError(f"{self.table.place(number)}: {problem}")


def _differ(one: str, other: str) -> bool:
    return one != other and "" != one.strip() != other.strip() != ""


def _commonest(rows: list[Mapping[str, Any]]) -> dict[str, str]:
    """An item's value in each other column: the commonest among its rows."""
    values: dict[str, list[str]] = {}
    for row in rows:
        for name, cell in row.items():
            text = "|".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell)
            if text.strip():
                values.setdefault(name, []).append(encodable(text.strip()))
    return {
        name: own[0] if len(set(own)) == 1 else Counter(sorted(own)).most_common(1)[0][0]
        for name, own in values.items()
    }

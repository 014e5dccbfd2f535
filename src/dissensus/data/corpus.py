"""A corpus in memory: its annotations, and its views as `datasets.Dataset` objects.

The `paragraph` view has a row for each item, in the order of `annotations.items`. Its columns are
`id` (as in the source), `key` (unique in the corpus), `text` (a list of fields), and the item's own
labels. Other views, such as `span`, have a row for each part of an item, with `id`, `text` and the
item's key in `paragraph_id`. Labels that follow from the votes are derived on request.

Another file can also be a view. It is then a `Subset` of its own, whose items are the view's rows.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dissensus.data.annotations import Annotations, Item
from dissensus.data.inputs import Text, composed, is_blank
from dissensus.data.spans import MARKED, SPAN_VIEW, span_labels
from dissensus.data.targets import DERIVED, ON_THE_SCALE, TARGETS

if TYPE_CHECKING:
    from datasets import Dataset

ITEMS = "paragraph"
NOT_LABELS = ("id", "key", "text", "paragraph_id")


@dataclass(frozen=True)
class Subset:
    """All of a corpus's items, or those of one split."""

    views: dict[str, "Dataset"]
    annotations: Annotations
    others: dict[str, "Subset"] = field(default_factory=dict)  # other files, by their view's name

    @classmethod
    def of(cls, annotations: Annotations) -> "Subset":
        items = annotations.items
        columns: dict[str, list[Any]] = {
            "id": [item.id for item in items],
            "key": [item.key for item in items],
            "text": [list(item.text) for item in items],
        }
        for extra, name in _extra_columns(annotations).items():
            columns[name] = [item.extras.get(extra) for item in items]
        if annotations.spans is None:
            return cls({ITEMS: dataset(columns)}, annotations)
        columns[MARKED], spans = span_labels(annotations)
        views = {SPAN_VIEW: dataset_of_rows(spans)} if spans else {}
        return cls({ITEMS: dataset(columns), **views}, annotations)

    def __len__(self) -> int:
        return len(self.annotations.items)

    @property
    def view_names(self) -> list[str]:
        return [*self.views, *self.others]

    def label_columns(self, view: str) -> set[str]:
        """Return the columns that a head on this view can learn."""
        if view in self.others:
            return self.others[view].label_columns(ITEMS) - {"votes", "ballots"}
        names = set(self.views[view].column_names) - set(NOT_LABELS)
        if view == ITEMS:
            names |= DERIVED.keys() - ({"ballots"} if self.annotations.is_anonymous else set())
            names -= {"votes"} if self.annotations.has_only_shares else set()
        return names

    def column(self, name: str, view: str = ITEMS) -> list[Any]:
        if (name, view) not in self._columns_read:
            self._columns_read[name, view] = self._read(name, view)
        return list(self._columns_read[name, view])

    @cached_property
    def _columns_read(self) -> dict[tuple[str, str], list[Any]]:
        """A cache of columns, since reading from a selection of rows is slow."""
        return {}

    def _read(self, name: str, view: str) -> list[Any]:
        if view in self.others:
            return self.others[view].column(name)
        if view == ITEMS and name in DERIVED and name not in self.views[ITEMS].column_names:
            labels = zip(DERIVED[name](self.annotations), self.annotations.sizes, strict=True)
            return [label if votes else None for label, votes in labels]
        # Through Arrow, which is far quicker than iterating over `view[name]`.
        return self.views[view].with_format("arrow", columns=[name])[:][name].to_pylist()

    def texts(self, view: str = ITEMS) -> list[Text]:
        return [composed(fields) for fields in self.column("text", view)]

    def of_rows(self, rows: Sequence[int], view: str = ITEMS) -> "Subset":
        """Return a copy with only the given rows of one view."""
        annotations = self.annotations.of_items(rows) if view == ITEMS else self.annotations
        views = {**self.views, view: self.views[view].select(rows)}
        return replace(self, views=views, annotations=annotations)

    def of_items(self, rows: Sequence[int]) -> "Subset":
        """Return a copy with only the given items, and their rows in every other view."""
        part = self.of_rows(rows)
        keys = {item.key for item in part.annotations.items}
        for view in self.views.keys() - {ITEMS}:
            owners = self.column("paragraph_id", view)
            part = part.of_rows([row for row, owner in enumerate(owners) if owner in keys], view)
        return part

    def with_keys_as_ids(self) -> "Subset":
        """Replace ids with unique keys, since each published split may number from 1."""
        items = self.views[ITEMS].remove_columns("id").add_column("id", self.column("key"))
        return replace(self, views={**self.views, ITEMS: items})


@dataclass(frozen=True)
class Corpus:
    name: str
    whole: Subset
    counts: dict[str, int]
    classes: dict[str, list[str]] = field(default_factory=dict)  # of columns with a fixed order
    strata: list[str] | None = None  # each item's stratum, if the splits are stratified
    # By a task's column, or "" for any other: the columns that its results are broken down by.
    levels: dict[str, dict[str, str]] = field(default_factory=lambda: {"": {"votes": "votes"}})
    notes: list[str] = field(default_factory=list)
    sample: bool = False
    others: dict[str, "Corpus"] = field(default_factory=dict)  # other files, by their view's name

    @classmethod
    def of(cls, name: str, annotations: Annotations, sample: bool = False) -> "Corpus":
        notes = [*annotations.notes]
        for extra, renamed in _extra_columns(annotations).items():
            if renamed != extra:
                notes.append(f'For a head, your column "{extra}" is called "{renamed}".')
        reasons = Counter(row.reason for row in annotations.left_out)
        firsts = {row.reason: row.place for row in reversed(annotations.left_out)}
        notes += [f"Left out {n:,}: {why}. The first: {firsts[why]}." for why, n in reasons.items()]
        counts = annotations.totals()
        if annotations.spans is not None:
            counts["spans"] = annotations.span_count
        return cls(name, Subset.of(annotations), counts, notes=notes, sample=sample)

    def with_others(self, others: dict[str, "Corpus"]) -> "Corpus":
        """Add other files as views. The fingerprint ignores them, so runs stay comparable."""
        whole = replace(self.whole, others={name: other.whole for name, other in others.items()})
        return replace(self, whole=whole, others=others)

    def users_test(self) -> list[Text]:
        """Return the texts of a user's own test split, which cross-validation leaves out.

        The published splits of a named corpus are pooled instead.
        """
        items = self.whole.annotations.items if self.name == "votes" else []
        return [composed(item.text) for item in items if item.split == "evaluation"]

    def without_users_test(self) -> "Corpus":
        items = self.whole.annotations.items
        kept = [row for row, item in enumerate(items) if item.split != "evaluation"]
        note = (
            f"Your {len(items) - len(kept):,} held-out items take no part in the folds. "
            "To evaluate on them, leave out folds."
        )
        return replace(self, whole=self.whole.of_items(kept), notes=[*self.notes, note])

    def unvoted_with(self, columns: Collection[str]) -> list[Item]:
        """Return the items without votes that have a text and a value in one of `columns`."""
        annotations = self.whole.annotations
        extras = [extra for extra, name in _extra_columns(annotations).items() if name in columns]
        labelled = (item for item in annotations.unvoted if any(map(item.extras.get, extras)))
        return [item for item in labelled if not is_blank(item.text)]

    def classes_of(self, column: str, view: str = ITEMS) -> list[str] | None:
        """Return a column's classes in order, if the corpus defines them."""
        if view in self.others:
            return self.others[view].classes_of(column)
        if column in ON_THE_SCALE:
            return self.whole.annotations.scale.labels
        return self.classes.get(column)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the content, which does not depend on the file's name or format."""
        whole, digest = self.whole, hashlib.sha256()
        annotations = whole.annotations
        content: list[Any] = [
            vars(annotations.scale),
            [(name, dict(traits)) for name, traits in annotations.annotators + annotations.absent],
            [(item.split, item.group, item.tie_break) for item in annotations.items],
            whole.column("ballots"),
        ]
        if annotations.has_only_shares:
            content.append(annotations.shares.tolist())
        if annotations.spans is not None:
            content.append(whole.column(MARKED))
        for view in sorted(whole.views):
            names = sorted(set(whole.views[view].column_names) - {MARKED})  # hashed above
            content += [(name, whole.column(name, view)) for name in names]
        for piece in content:
            digest.update(json.dumps(piece).encode())
        return digest.hexdigest()[:16]


def _extra_columns(annotations: Annotations) -> dict[str, str]:
    """Map each extra column to its name in the view. A reserved name gets a prefix."""
    items = (*annotations.items, *annotations.unvoted)
    return {
        name: f"input_{name}" if name in (*NOT_LABELS, *TARGETS, MARKED) else name
        for name in dict.fromkeys(name for item in items for name in item.extras)
    }


def dataset(columns: dict[str, list[Any]]) -> "Dataset":
    from datasets import Dataset

    return Dataset.from_dict(columns)


def dataset_of_rows(rows: Sequence[dict[str, Any]], without: Collection[str] = ()) -> "Dataset":
    return dataset({name: [row[name] for row in rows] for name in rows[0] if name not in without})

"""Which column of a plain table holds what. Where the table does not show it, the user is asked."""

from dataclasses import dataclass, field
from typing import Literal

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.items import ItemColumns, given_columns, usual_split
from dissensus.data.readers.columns.roles import (
    all_required,
    first_named,
    key,
    plain,
    required,
    usual,
)
from dissensus.data.readers.columns.texts import no_text, usual_texts
from dissensus.data.readers.plain.readings import no_labels
from dissensus.data.readers.plain.slots import voter_columns
from dissensus.data.readers.plain.wide import annotator_columns
from dissensus.data.tables import Table, as_text, listed
from dissensus.errors import DissensusError

Shape = Literal["label", "votes", "counts", "choices"]  # the key that names the columns of votes
SHAPES: tuple[Shape, ...] = ("label", "votes", "counts", "choices")
TIMES = ("seconds", "lead_time", "work_time_in_seconds", "time_spent", "time_taken")
MOSTLY = 0.95  # a few repeated rows do not make a table long


@dataclass
class Layout:
    item: ItemColumns
    shape: Shape = "label"
    votes: list[str] = field(default_factory=list)
    annotator: str = ""
    seconds: str = ""
    alike: list[str] = field(default_factory=list)  # hold the same labels, but are nobody's votes
    voters: dict[str, str] = field(default_factory=dict)  # for a column of votes, that of who voted
    guesses: list[str] = field(default_factory=list)

    def summary(self) -> str:
        roles = {
            "id": [self.item.returned_id] if self.item.returned_id else self.item.id,
            "text": self.item.text,
            "annotator": list(self.voters.values()) or [self.annotator],
            self.shape: self.votes,
            "split": [self.item.split],
        }
        shown = (
            f"{role}={names[0] if len(names) == 1 else f'[{listed(names)}]'}"
            for role, names in roles.items()
            if any(names)
        )
        return f"Columns: {', '.join(shown)}."


def find_layout(table: Table, data: DataSettings) -> Layout:
    layout = _given(table, data)
    item = layout.item

    def free() -> list[str]:
        taken = {*layout.votes, layout.annotator, *layout.voters.values()}
        return [name for name in item.others(table.columns) if name not in taken]

    # The column of texts may serve as the ids too.
    item.text = item.text or usual_texts([*free(), *item.id], table.sample)
    if not (item.id or item.returned_id) and (id_ := usual("id", free())):
        item.id = [id_]
    item.split = item.split or usual_split(free(), table.sample)
    if layout.shape in ("label", "choices") and not layout.annotator:
        layout.annotator = usual("annotator", free()) or ""
    if not layout.votes:
        _find_votes(table, data, layout, free())
    if layout.shape == "votes":
        layout.voters = voter_columns(table, layout.votes)
    if not (item.text or item.id or item.returned_id):
        raise no_text(table.columns, table.sample, table.source)
    item.extras = free()
    layout.seconds = first_named(TIMES, item.extras) or ""
    return layout


def _given(table: Table, data: DataSettings) -> Layout:
    layout = Layout(given_columns(table.columns, data, table.source))
    shapes = [shape for shape in SHAPES if getattr(data.columns, shape)]
    if "votes" in shapes and "label" in shapes:
        shapes.remove("label")
    if len(shapes) > 1:
        keys = " and ".join(f"data.columns.{shape}" for shape in shapes)
        raise DissensusError(f"{keys} each say where the votes are. Give one of them.")
    for shape in shapes:
        given = getattr(data.columns, shape)
        layout.shape, layout.votes = shape, all_required(shape, given, table.columns, table.source)
    if data.columns.annotator and layout.shape in ("label", "choices"):
        layout.annotator = required(
            "annotator", data.columns.annotator, table.columns, table.source
        )
    return layout


def _find_votes(table: Table, data: DataSettings, layout: Layout, free: list[str]) -> None:
    label = usual("label", free)
    others = [name for name in free if name not in (label, layout.item.group)]
    if not (data.columns.annotator or _names_voters(table, layout)):
        wide = annotator_columns(table, others, label, layout.item.id, data)
        layout.guesses = wide.guesses
        if wide.people:
            layout.shape, layout.votes, layout.annotator = "votes", wide.people, ""
            layout.alike = wide.alike
            return
    if label is None:
        raise no_labels(table, others, bool(layout.annotator))
    layout.votes = [label]
    if rival := usual("label", others):
        layout.guesses.append(
            f"Read {label} as the labels. For {rival} instead, add {key('columns.label', rival)}"
        )
    if rival := _rival_annotator(layout, others):
        layout.guesses.append(
            f"The votes were read as anonymous. If {rival} says who cast them, "
            f"add {key('columns.annotator', rival)}"
        )


def _rival_annotator(layout: Layout, others: list[str]) -> str | None:
    words = ("annotator", "worker", "rater", "coder", "labeler", "labeller", "participant")
    if layout.annotator:
        return None
    return next((name for name in others if plain(name).startswith(words)), None)


def _names_voters(table: Table, layout: Layout) -> bool:
    """In a table with one row for each item, `user` is the text's author."""
    if plain(layout.annotator) not in ("user", "userid"):
        return bool(layout.annotator)
    return items_repeat(table, layout)


def items_repeat(table: Table, layout: Layout) -> bool:
    names = layout.item.id or layout.item.text
    items = [hash(tuple(as_text(row.get(name)) for name in names)) for _, row in table.rows()]
    return len(set(items)) < len(items) * MOSTLY

"""Signs, once a plain table has been read, that the usual names led to the wrong columns.

Each gives a guess for the user to see, with the key that reads the table the other way.
"""

import re
from collections.abc import Iterator

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import AUTHORS, REMARKS, key, plain
from dissensus.data.readers.plain.identity import OF_THE_VOTE
from dissensus.data.readers.plain.layout import Layout
from dissensus.data.readers.plain.readings import label_columns
from dissensus.data.readers.votes.collector import Collector
from dissensus.data.tables import Table, listed, trimmed

VAGUE_LABELS = ("sentiment", "category", "class", "response")  # as often one column of several
_OF_THE_ITEM = re.compile(r"target|topic|aspect|context|entity|claim|query|model|system")
MANY_REVOTES = 0.1  # of the votes


def doubts(collector: Collector, layout: Layout, data: DataSettings) -> Iterator[str]:
    """For a table with a row for each vote."""
    drafts, varying = collector.drafts, collector.varying()
    has_panels = any(len(draft.votes) > 1 for draft in drafts)
    if plain(layout.annotator) in AUTHORS and not (has_panels or data.columns.annotator):
        yield (
            f"Read {layout.annotator} as the annotator, though no item has two. If it is the "
            "text's author, rename it, or name another with data.columns.annotator=NAME"
        )
    if has_panels and layout.shape == "label" and not data.columns.label:
        is_constant = all(len({vote.label for vote in d.votes.values()}) < 2 for d in drafts)
        if is_constant or plain(layout.votes[0]) in VAGUE_LABELS:
            yield from _other_answers(collector.table, layout, varying)
    contexts = [name for name in varying if _OF_THE_ITEM.fullmatch(plain(name))]
    if contexts and not (layout.item.id or layout.item.returned_id):
        yield (
            f"Rows with the same text were read as one item, though they differ in "
            f"{listed(contexts)}. If not, add {key('columns.id', [*layout.item.text, *contexts])}"
        )
    replaced, kept = len(collector.replaced()), sum(len(draft.votes) for draft in drafts)
    if replaced > max(2, MANY_REVOTES * kept) and layout.shape == "label" and not data.scale:
        yield (
            f"Rows that gave way to a later vote by the same annotator: {replaced:,}. "
            "If each row is one of several ticks, add data.scale=multilabel"
        )


def _other_answers(table: Table, layout: Layout, varying: list[str]) -> Iterator[str]:
    rivals = [
        name
        for name in label_columns(table, varying)
        if not (OF_THE_VOTE.search(name) or REMARKS.search(name))
        and not _is_a_trait(table, name, layout.annotator)
    ]
    if rivals:
        yield (
            f"Read {layout.votes[0]} as the labels, though an item's rows also differ in "
            f"{listed(rivals)}. For another column, add {key('columns.label', rivals[0])}"
        )


def _is_a_trait(table: Table, name: str, annotator: str) -> bool:
    """Whether each annotator has one value."""
    pairs = {(trimmed(row.get(annotator)), trimmed(row.get(name))) for row in table.sample}
    return len(pairs) == len({person for person, _ in pairs})

"""Whether the rows that were taken for one item are one, where the user named no id."""

import re
from collections import Counter

from dissensus.data.inputs import is_blank
from dissensus.data.readers.columns.roles import key, plain
from dissensus.data.readers.columns.texts import possible_texts
from dissensus.data.readers.plain.layout import Layout
from dissensus.data.readers.votes.collector import Collector
from dissensus.data.tables import Table, listed, trimmed

# Columns about the act of voting, which differ when a person votes again on the same item.
OF_THE_VOTE = re.compile(
    r"time|date|created|updated|submitted|started|seconds|duration|confidence|^(notes?|comments?)$",
    re.IGNORECASE,
)


def check_identity(collector: Collector, layout: Layout, is_whole: bool) -> None:
    table, item, lost = collector.table, layout.item, collector.replaced()
    if not (item.id or item.returned_id or is_whole):
        _check_blank_texts(collector, lost)
    apart = telling_apart(table, layout) if lost else []
    if not apart:
        return
    better = key("columns.id", apart)
    if item.id or item.returned_id:
        collector.guesses.append(
            f"Rows with the same {listed(item.id or [item.returned_id])} were read as one item, "
            f"though other columns differ, so {len(lost):,} gave way to a later vote. "
            f"If they are different items, add {better}"
        )
        return
    by_text = key("columns.id", item.text)
    raise table.error(
        min(lost),
        "this text comes again with the same annotator, but other columns differ, and there is no "
        f"id. If the rows are one item, and the last vote counts, add {by_text}. "
        f"If they are different items, say what tells them apart, as in {better}",
    )


def check_tools_identity(collector: Collector) -> None:
    """A tool's id may leave out some of what was shown, as Prodigy's hash of the text does."""
    lost = collector.replaced()
    differing = [name for name in collector.varying() if not OF_THE_VOTE.search(name)]
    if lost and differing:
        collector.guesses.append(
            f"Rows with one id were read as one item, though they differ in {listed(differing)}, "
            f"so {len(lost):,} gave way to a later vote. If they are different items, add "
            + key("columns.id", [*collector.columns.text, *differing])
        )


def telling_apart(table: Table, layout: Layout) -> list[str]:
    """The columns of an id under which nobody votes twice. Empty if there is no such id."""
    names = layout.item.id or layout.item.text
    others = [name for name in layout.item.extras if not OF_THE_VOTE.search(name)]
    if not (others and (layout.annotator or layout.shape == "votes")):
        return []
    first: dict[tuple[str, ...], list[str]] = {}
    differing: set[str] = set()
    values: dict[str, set[int]] = {name: set() for name in others}
    count = 0
    for _, row in table.rows():
        count += 1
        cells = [trimmed(row.get(name)) for name in others]
        vote = tuple(trimmed(row.get(name)) for name in (*names, layout.annotator))
        for name, cell, earlier in zip(others, cells, first.setdefault(vote, cells), strict=True):
            values[name].add(hash(cell))
            if cell != earlier:
                differing.add(name)
    texts = possible_texts(others, table.sample)
    row_numbers = {name for name in others if len(values[name]) == count and name not in texts}
    if not differing:
        return []
    if not differing - row_numbers:
        return [] if layout.annotator else [*names, *sorted(differing)]
    ids = {name for name in others if plain(name).endswith("id")}
    wanted = (differing | ids) - row_numbers
    return [name for name in table.columns if name in wanted or name in names]


def _check_blank_texts(collector: Collector, lost: set[int]) -> None:
    """Merged cells, saved as CSV, leave the text only on an item's first row."""
    blank = next((draft for draft in collector.drafts if is_blank(draft.text)), None)
    if blank is None:
        return
    table, columns = collector.table, collector.columns
    rows = Counter(
        number in lost
        for number, row in table.rows()
        if not any(trimmed(row.get(name)) for name in columns.text)
    )
    if rows[True] or len(blank.votes) > max(5, len(collector.drafts) // 2):
        raise table.error(
            blank.number,
            f"the text is empty, as in {rows.total():,} rows, and no id says which item they "
            "are about. Fill the texts down, or name a column of ids with data.columns.id=NAME",
        )

"""The rule: list every reading, drop those that the facts rule out, and see what is left."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.readers.columns import names
from dissensus.readers.columns.roles import named, one_question, plain, usual
from dissensus.readers.plain.lists import Lists
from dissensus.readers.plain.long import Long, Ticks
from dissensus.readers.plain.maps import CellCounts, Maps
from dissensus.readers.plain.panels import CLEAR_AGREEMENT, ENOUGH_ITEMS
from dissensus.readers.plain.profile import Profile, usual_column
from dissensus.readers.plain.reading import Reading
from dissensus.readers.plain.search import Search
from dissensus.readers.plain.shares import Shares
from dissensus.readers.plain.survey import Survey
from dissensus.readers.plain.unfolding import unfolded
from dissensus.readers.plain.wide import Counts, Seats, Wide
from dissensus.readers.tables import Table, trimmed

READINGS = (Shares, Long, Ticks, Lists, Maps, CellCounts, Wide, Seats, Counts, Survey)
MOST_QUESTIONS = 20  # a column with more holds the texts
MOST_SURVIVORS = 60  # of one kind; it is a question by then


@dataclass
class Choice:
    survivors: list[Reading]  # the likeliest first
    ruled_out: list[Reading] = field(default_factory=list)  # of those that a name or a key chose

    @property
    def settled(self) -> Reading | None:
        """The only survivor, unless the table's names point to something that cannot be read."""
        if len(self.survivors) != 1:
            return None
        [reading] = self.survivors
        twins = {plain(name.rpartition(" ")[0]) for name in reading.table.table.twins}
        is_doubtful = self.ruled_out or twins & set(f"{names.LABELS} text annotator id".split())
        if reading.doubt() and not (reading.search.key and reading.is_named):
            return None
        return reading if reading.is_named or not is_doubtful else None


class PlainTable:
    def __init__(self, table: Table, is_alone: bool = True) -> None:
        """A table that is not alone may lack a column for the question that the others have."""
        self.table, self.is_alone = table, is_alone
        self._views: list[tuple[str, Profile]] = []
        self._further = unfolded(table)

    def choice(self, data: DataSettings) -> Choice:
        survivors, ruled_out, refusals = list[Reading](), list[Reading](), []
        for path, profile in self._unfolded():
            if self._is_nested(data) and path != (data.columns.items or [""])[0]:
                continue
            try:
                search = self._search(profile, data, path)
            except DissensusError as error:  # a key may name a field of nested items
                refusals.append(error)
                continue
            for kind in READINGS:
                enough = len(survivors) + MOST_SURVIVORS
                for reading in kind.candidates(search):
                    if any(type(r) is Shares and r.votes == reading.votes for r in survivors):
                        continue
                    if not reading.objection():
                        survivors.append(reading)
                    elif reading.is_named or any(column.is_label for column in reading.votes):
                        ruled_out.append(reading)
                    if len(survivors) == enough:
                        break
            if any(map(_needs_no_unfolding, survivors)):
                break
        if refusals and not (survivors or ruled_out):
            raise refusals[0]
        read = {column.parent or column.name for r in survivors for column in r.votes}
        read |= {r.search.path for r in survivors}
        unread = [r for r in ruled_out if (r.votes[0].parent or r.votes[0].name) not in read]
        return Choice(_ranked(_by_name(survivors)), unread)

    def _unfolded(self) -> Iterator[tuple[str, Profile]]:
        yield from list(self._views)
        for view in self._further:
            self._views.append(view)
            yield view

    def _is_nested(self, data: DataSettings) -> bool:
        """Whether data.columns.items names one column that lists them."""
        return len(data.columns.items or ()) == 1 and ".." not in str(data.columns.items)

    def _search(self, table: Profile, data: DataSettings, path: str) -> Search:
        """Among the rows that answer the question, if a column names several for an item."""
        search = Search(table, data, path)
        free, item = [column.name for column in search.free], list(search.usual.columns)
        column = usual("question", free)
        if not column or (len(table[column].values) > MOST_QUESTIONS and not data.question):
            if self.is_alone:
                one_question([], data.question, self.table.source)
            return search
        if search.usual_annotator and not named("question", [column]):  # the others are vaguer
            item.append(search.usual_annotator.name)
        is_the_text = table[column].is_text and not search.usual.text
        if not data.question and (
            not search.usual.columns or is_the_text or table.determines(item, column)
        ):
            return search
        asked = table[column]
        question = one_question(
            sorted(set(map(trimmed, asked.values))), data.question, self.table.source
        )
        others = asked.where(trimmed(value) != question for value in asked.values)
        return Search(table.without(others, "another question"), data, path)


def _needs_no_unfolding(reading: Reading) -> bool:
    has_people = usual_column("annotator", reading.annotators)
    return bool(reading.support and (reading.is_named or has_people))


def _by_name(survivors: list[Reading]) -> list[Reading]:
    """A usual name breaks the tie, but not for a column that finds less than another does.

    So a `label` that has one value for each item never hides a list of votes beside it.
    """
    with_names = [reading for reading in survivors if reading.is_named]
    most = max((reading.support for reading in with_names), default=-1)
    if any(reading.support > most for reading in survivors):
        return survivors
    best = {reading.votes for reading in with_names if reading.support == most}
    kept = [reading for reading in with_names if reading.votes in best]
    if all(reading.panels.are_noise for reading in kept):
        read = {column for votes in best for column in votes}
        rivals = (r for r in survivors if r.support and read.isdisjoint(r.votes))
        kept += [
            rival
            for rival in rivals
            if len(rival.panels) >= ENOUGH_ITEMS and rival.panels.agreement > 2 * CLEAR_AGREEMENT
        ]
    return kept


def _ranked(readings: list[Reading]) -> list[Reading]:
    """Sort readings with the likeliest first."""

    def rank(reading: Reading) -> tuple[float, ...]:
        # Of two ways to group the same votes into items, the one with no dissent is no worse.
        alike = (r.support for r in readings if r.votes == reading.votes and r.KEY == reading.KEY)
        support = reading.support and max(alike)
        has_items = bool(reading.items.any())
        has_text = bool(reading.item.text) or isinstance(reading, Survey)
        is_named = reading.is_named and not (reading.ROW_IS_ITEM and reading.panels.are_noise)
        evidence = reading.likelihood + 3 * reading.panels.evidence
        return has_items, has_text, support, is_named, evidence

    return sorted(readings, key=rank, reverse=True)

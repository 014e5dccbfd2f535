"""Choose a plain table's reading: list every candidate, and drop those that the facts rule out."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import islice, tee
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.readers.columns import roles
from dissensus.readers.columns.roles import named, one_question, plain
from dissensus.readers.plain.cells import CellCounts, Lists, Maps
from dissensus.readers.plain.families import CLEAR_AGREEMENT, ENOUGH_ITEMS
from dissensus.readers.plain.long import Long, Ticks
from dissensus.readers.plain.profile import Profile, usual_column
from dissensus.readers.plain.reading import Reading, ReadingSearch
from dissensus.readers.plain.survey import Survey
from dissensus.readers.plain.unfolding import unfolded
from dissensus.readers.plain.wide import Counts, Shares, Wide
from dissensus.readers.tables import Table, trimmed
from dissensus.readers.votes.vote_file import OTHER_QUESTION

READINGS = (Shares, Long, Ticks, Lists, Maps, CellCounts, Wide, Counts, Survey)
MOST_QUESTIONS = 20  # a column called "question" with more values holds texts
MOST_SURVIVORS = 60  # of one shape; the user is asked long before that


@dataclass
class Choice:
    """The readings of a table that remain possible, and those that were ruled out."""

    survivors: list[Reading]  # the likeliest first
    ruled_out: list[Reading]  # only those that a usual name or a key points to

    @property
    def settled(self) -> Reading | None:
        """The only remaining reading, or None if the user has to choose or confirm one."""
        if len(self.survivors) != 1:
            return None
        [reading] = self.survivors
        if reading.doubt() and not (reading.search.key and reading.is_named):
            return None
        twins = {plain(name.rpartition(" ")[0]) for name in reading.table.table.twins}
        is_doubtful = self.ruled_out or twins & set(f"{roles.LABELS} text annotator id".split())
        return reading if reading.is_named or not is_doubtful else None


class PlainTable:
    """A table that no tool exported. Beside other files, it may lack their question column."""

    def __init__(self, table: Table, is_alone: bool = True) -> None:
        self.table, self.is_alone = table, is_alone
        self._views = tee(unfolded(table), 1)[0]  # its copies share the views made so far

    def choice(self, data: DataSettings) -> Choice:
        """Find the readings that the keys allow, unfolding nested records only if need be."""
        survivors, ruled_out, refusals = list[Reading](), list[Reading](), []
        listing, *others = data.columns.items or [""]
        for path, profile in copy(self._views):
            if listing not in ("", path) and not (others or ".." in listing):
                continue
            try:
                search = self._search(profile, data, path)
            except DissensusError as error:  # a key may name a field of nested items
                refusals.append(error)
                continue
            for shape in READINGS:
                shares = [reading.votes for reading in survivors if isinstance(reading, Shares)]
                candidates = (r for r in shape.candidates(search) if r.votes not in shares)
                survivors += islice(_without_objection(candidates, ruled_out), MOST_SURVIVORS)
            supported = (reading for reading in survivors if reading.support)
            if any(r.is_named or usual_column("annotator", r.annotators) for r in supported):
                break
        if refusals and not (survivors or ruled_out):
            raise refusals[0]
        read = {column.root for r in survivors for column in r.votes}
        read |= {r.search.path for r in survivors}
        unread = [reading for reading in ruled_out if reading.votes[0].root not in read]
        return Choice(_ranked(_prefer_named(survivors)), unread)

    def _search(self, table: Profile, data: DataSettings, path: str) -> ReadingSearch:
        """Start a search. If a column names several questions for an item, keep one's rows."""
        search, source = ReadingSearch(table, data, path), self.table.source
        asked = usual_column("question", search.free)
        if not asked or (len(asked.values) > MOST_QUESTIONS and not data.question):
            if self.is_alone:
                one_question([], data.question, source)
            return search
        item = list(search.usual.columns)
        if search.usual_annotator and not named("question", [asked.name]):  # others are vaguer
            item.append(search.usual_annotator.name)
        is_the_text = asked.is_text and not search.usual.text
        has_several = search.usual.columns and not table.determines(item, asked.name)
        if not data.question and (is_the_text or not has_several):
            return search
        question = one_question(sorted(set(map(trimmed, asked.values))), data.question, source)
        others = asked.where(trimmed(value) != question for value in asked.values)
        return ReadingSearch(table.without(others, OTHER_QUESTION), data, path)


def _without_objection(readings: Iterator[Reading], ruled_out: list[Reading]) -> Iterator[Reading]:
    for reading in readings:
        if not reading.objection():
            yield reading
        elif reading.is_named or any(column.is_label for column in reading.votes):
            ruled_out.append(reading)


def _prefer_named(survivors: list[Reading]) -> list[Reading]:
    """Keep only the readings with usual names, unless another finds more votes or agreement.

    So a `label` with one value for each item never hides a list of votes beside it.
    """
    with_names = [reading for reading in survivors if reading.is_named]
    most = max((reading.support for reading in with_names), default=-1)
    if any(reading.support > most for reading in survivors):
        return survivors
    best = {reading.votes for reading in with_names if reading.support == most}
    kept = [reading for reading in with_names if reading.votes in best]
    if not all(reading.panels.are_noise for reading in kept):
        return kept
    rivals = [r for r in survivors if r.support and all({*r.votes}.isdisjoint(x) for x in best)]
    rivals = [r for r in rivals if len(r.panels) >= ENOUGH_ITEMS]
    return kept + [r for r in rivals if r.panels.agreement > 2 * CLEAR_AGREEMENT]


def _ranked(readings: list[Reading]) -> list[Reading]:
    """Sort readings with the likeliest first."""

    def rank(reading: Reading) -> tuple[Any, ...]:
        # Of two ways to group the same votes into items, one with no dissent is no worse.
        alike = (r.support for r in readings if (r.votes, r.KEY) == (reading.votes, reading.KEY))
        has_text = bool(reading.item.text) or isinstance(reading, Survey)
        is_named = reading.is_named and not (reading.ROW_IS_ITEM and reading.panels.are_noise)
        evidence = reading.likelihood + 3 * reading.panels.evidence
        return reading.items.any(), has_text, reading.support and max(alike), is_named, evidence

    return sorted(readings, key=rank, reverse=True)

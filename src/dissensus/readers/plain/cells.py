"""Readings in which one cell holds all of an item's votes: as a list, a map or counts."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import roles
from dissensus.readers.plain.families import CLEAR_AGREEMENT
from dissensus.readers.plain.profile import Column, ColumnSet, is_count, usual_column
from dissensus.readers.plain.reading import Ballots, Reading, ReadingSearch
from dissensus.readers.plain.wide import counted_votes
from dissensus.readers.tables import SAMPLED_ROWS, as_text, listed, structured, trimmed
from dissensus.readers.votes.labels import MAX_LEVELS, as_ticks, is_span

ENOUGH_PANELS = 5  # before it is evidence that no two entries agree
NEVER_AGREE = "no two entries of a cell agree, as people's votes would"
_WORD_TAG = re.compile(r"[BI]-\w+")


class CellReading(Reading):
    """A base class for the readings in which one cell holds all of an item's votes."""

    @classmethod
    def columns(cls, search: ReadingSearch) -> list[Column]:
        """Return the columns to try: the one that a key names and its fields, or else any."""
        if not search.key:  # a cell that all of a record's items share holds no item's votes
            is_listed = search.path and len(search.table) >= ENOUGH_PANELS
            return [column for column in search.answers if column.values[1:] or not is_listed]
        if search.key not in ("label", cls.KEY) or search.keyed[1:]:
            return []
        [keyed] = search.keyed
        fields = [column for column in search.answers if column.parent == keyed.name]
        are_annotators = keyed.holds_maps and not any(field.is_label for field in fields)
        return [keyed] if are_annotators else [keyed, *fields]

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        for column in [] if search.rows_are_one_persons else cls.columns(search):
            if column.holds_maps or (column.is_structured and cls.KEY == "counts"):
                yield from cls.of_item_rows(search, (column,))

    def entries(self, row: int) -> dict[Any, Any]:
        """Return a cell's map, or its list keyed by position."""
        cell = self._parsed[row]
        if isinstance(cell, list):
            return dict(enumerate(cell, start=1))
        return cell if isinstance(cell, dict) else {NO_ANNOTATOR: cell} if trimmed(cell) else {}

    def compared_cells(self, row: int) -> list[Any]:
        return list(self.entries(row).values())

    def why_not_votes(self) -> str:
        """Return why the cell's entries do not agree as votes would, or "" if they do."""
        panels = self.panels
        if panels.have_one_total and (panels.are_noise or "." in "".join(panels.items[0])):
            return "its numbers have one sum, as each class's count or share does"
        is_sure = panels.ever_agree or (self.annotators and self.is_named)
        return "" if is_sure or len(panels) < ENOUGH_PANELS else NEVER_AGREE

    @property
    def is_named(self) -> bool:
        """Whether a key or a usual name selects the column, and it cannot hold counts or ticks."""
        [column], search = self.votes, self.search
        if not (column in search.keyed or column.is_label):
            return False
        is_keyed = search.key == self.KEY and column in search.keyed
        if self.annotators or search.data.scale or is_keyed:
            return True
        could_be_ticks = self.panels and not (self.panels.ever_agree or column.holds_maps)
        return not (self._could_be_items or could_be_ticks or self.could_be_counts)

    @property
    def likelihood(self) -> float:
        is_hinted = self.votes[0].has_word(roles.LABELS)
        return 50 + 2 * (bool(self.annotators) + is_hinted) - 40 * self._could_be_items

    @property
    def could_be_counts(self) -> bool:
        """Whether the entries are whole numbers that agree less than people's votes would."""
        panels, [column] = self.panels, self.votes
        numbers = {label for labels in panels.items for label in labels}
        if not (column.is_structured and numbers and all(map(is_count, numbers))):
            return False
        if panels.have_one_total or numbers <= {"0", "1"} or len(panels) < 3:
            return panels.have_one_total
        if any(set(labels) == {"0"} for labels in panels.items):  # an item with no votes
            return False
        if column.holds_maps:
            return not (column.is_label and panels.agreement > CLEAR_AGREEMENT)
        return "0" in numbers and len(set(map(len, panels.items))) == 1 and panels.agreement <= 0

    @property
    def lists_people(self) -> bool:
        """Whether a map's values are lists that never share an entry, as in {class: voters}."""
        maps = [list(cell.values()) for cell in self.votes[0].maps]
        if len(maps) < 3 or not all(isinstance(part, list) for parts in maps for part in parts):
            return False
        voters = [[as_text(who) for people in parts for who in people] for parts in maps]
        return all(len(set(own)) == len(own) for own in voters) and max(map(len, voters)) > 1

    @property
    def summary(self) -> str:
        """The summary, with a map's first keys, which show whether they are people or classes."""
        keys = [listed(list(cell), most=3) for cell in self.votes[0].maps[:1]]
        return super().summary + "".join(f" ({examples})" for examples in keys)

    @property
    def _could_be_items(self) -> bool:
        siblings = self.table.siblings(self.votes[0])
        return not self.annotators and any(column.lists_texts for column in siblings)

    @cached_property
    def _parsed(self) -> list[Any]:
        return self.votes[0].mapped(structured)


class Lists(CellReading):
    """Reads a cell as a list of votes. Another column may list who cast them."""

    KEY, SUMMARY = "votes", "Each cell of {votes} lists an item's votes, {by}"

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        for column in cls.columns(search):
            if column.separator or any(isinstance(cell, list) for cell in column.sample):
                for people in _possible_annotators(search, column):
                    yield from cls.of_item_rows(search, (column,), people)

    def ballots(self, row: int) -> Ballots:
        labels = self.compared_cells(row)
        people = self._people[self.annotators[0].codes[row]] if self.annotators else []
        if people and len(people) != len(labels):
            problem = f"{len(labels)} labels by {len(people)} annotators."
            raise self.table.error(row, f"{problem} Make the lists equally long.")
        return list(zip(people or [NO_ANNOTATOR] * len(labels), map(as_ticks, labels), strict=True))

    def compared_cells(self, row: int) -> list[Any]:
        return self._labels[self.votes[0].codes[row]]

    def objection(self) -> str:
        [column], scale, key = self.votes, self.search.data.scale, self.search.key
        parts = [part for cell in self._labels[:SAMPLED_ROWS] for part in cell]
        people, fields = self._people[:SAMPLED_ROWS], self.table.siblings(column)
        if any(isinstance(part, dict) and as_ticks(part) is part for part in parts):
            return "it lists objects, and none of their fields holds labels"
        if any(map(is_span, parts)) or usual_column("start", fields):
            return "it holds spans, which data.columns.spans=NAME reads"
        if not people and any(map(_lists_further_objects, fields)):
            return "its objects hold lists of their own, as items do"
        if any(len(set(map(as_text, cell))) < 0.75 * len(cell) for cell in people):
            return "one person votes several times in a list"
        is_one_label = scale == "nominal" or (self.search.repeats_items and not people)
        if key != self.KEY and column.separator and is_one_label:
            return "a cell of text is one label"
        if key == self.KEY or (column.is_structured and scale in ("nominal", "ordinal")):
            return ""
        if "O" in parts and any(_WORD_TAG.fullmatch(as_text(part)) for part in parts):
            return "it holds a tag for each word"
        values = {as_text(part) for part in parts if not isinstance(part, list)}
        if (len(values) > MAX_LEVELS or column.lists_texts) and not self.is_named:
            return "it lists texts, or more values than a scale has"
        could_be_one_vote = column.separator or scale or not self.panels
        if could_be_one_vote and not (people or self.panels.ever_agree):
            return NEVER_AGREE
        return self.why_not_votes()

    @cached_property
    def _labels(self) -> list[list[Any]]:
        return self.votes[0].lists(self.votes[0].separator)

    @cached_property
    def _people(self) -> list[list[Any]]:
        return self.annotators[0].lists(self.votes[0].separator) if self.annotators else []


class Maps(CellReading):
    """Reads a cell as a map from annotator to label."""

    KEY, SUMMARY = "votes", "Each cell of {votes} gives the votes by annotator"

    def ballots(self, row: int) -> Ballots:
        return [(name, as_ticks(x)) for name, x in self.entries(row).items() if x is not None]

    def objection(self) -> str:
        fields = [c for c in self.table.columns.values() if c.parent == self.votes[0].name]
        has_objects = any(isinstance(x, dict) for m in self.votes[0].maps for x in m.values())
        if has_objects or any(field.is_label or field.is_text for field in fields):
            return "its keys are fields, and not annotators"
        if any(field.is_structured and field.repeats_a_part for field in fields):
            return "it lists several people's votes under each key"
        if self.search.key == self.KEY:
            return ""
        return "it lists each class's voters" if self.lists_people else self.why_not_votes()

    @property
    def is_named(self) -> bool:
        are_boxes = self.panels.are_noise and self.panels.agreement < 0
        return super().is_named and (self.search.key == self.KEY or not are_boxes)


class CellCounts(CellReading):
    """Reads a cell as each class's number of votes, or as each class's list of voters."""

    KEY, SUMMARY = "counts", "Each cell of {votes} has the votes for each class"
    support = 2

    def ballots(self, row: int) -> Ballots:
        counts, labels = self.entries(row), self.search.data.labels or []
        if not self.votes[0].holds_maps and len(labels) == len(counts):
            counts = dict(zip(labels, counts.values(), strict=True))
        if all(isinstance(people, list) for people in counts.values()):
            return [(who, label) for label, people in counts.items() for who in people]
        return counted_votes(self, row, counts)

    def objection(self) -> str:
        is_keyed_as_votes = self.search.key and self.search.data.scale
        are_counts = self.could_be_counts and (self.votes[0].holds_maps or not is_keyed_as_votes)
        return "" if are_counts or self.lists_people or self.is_named else "it holds no counts"

    @property
    def is_named(self) -> bool:
        return self.search.key == self.KEY

    @property
    def likelihood(self) -> float:
        """A score that is high if the counts have a constant sum, or if there are few keys."""
        [column], panels = self.votes, self.panels
        are_small = all(len(x) == 1 and x < "4" for labels in panels.items for x in labels)
        are_ratings = are_small and panels.agreement > 0 and column.is_label
        are_few = 0 < len({name for cell in column.maps for name in cell}) < 8 and not are_ratings
        is_likely = panels.have_one_total or self.lists_people
        return 70 if is_likely or (are_few and panels.agreement < 0.3) else 45


def _possible_annotators(search: ReadingSearch, votes: Column) -> list[ColumnSet]:
    """Return the columns that could list who cast the votes. An empty family means nobody."""
    beside = [c for c in search.free if c is not votes and c.parent in ("", votes.parent)]
    person = next(iter(search.annotators), None)
    if search.finds_annotator:
        fields = [column for column in beside if column.parent]
        person = usual_column("annotator", fields) or search.usual_annotator
        if person and _is_a_roster(person, votes):
            person = None
    if person and (person.is_structured or not search.is_author):
        is_one = not person.is_structured and max(map(len, person.lists(votes.separator))) < 2
        return [] if is_one else [(person,)]
    sizes = [len(cell) for cell in votes.lists(votes.separator)]

    def lists_people(other: Column) -> bool:
        if other.is_structured != votes.is_structured or not all(map(_is_flat, other.sample)):
            return False
        people = [list(map(as_text, cell)) for cell in other.lists(votes.separator)]
        pairs = zip(votes.codes.tolist(), other.codes.tolist(), strict=True)
        everyone = [name for cell in other.codes.tolist() for name in people[cell]]
        are_names = len(set(everyone)) < len(everyone) and all(len(x.split()) < 5 for x in everyone)
        return are_names and all(sizes[own] == len(set(people[theirs])) for own, theirs in pairs)

    others = [column for column in beside if search.finds_annotator and not column.is_label]
    return [*((other,) for other in others if lists_people(other)), ()]


def _is_a_roster(people: Column, votes: Column) -> bool:
    """Return whether every row has the same list of annotators, and it does not fit the votes."""
    if not (people.is_structured and len(people.values) == 1 < len(people.codes)):
        return False
    sizes = set(map(len, votes.lists(votes.separator)))
    return not _is_flat(people.sample[0]) or sizes != {len(people.sample[0])}


def _is_flat(cell: Any) -> bool:
    parts = cell if isinstance(cell, list) else [cell]
    return not any(isinstance(part, list | dict) for part in parts)


def _lists_further_objects(field: Column) -> bool:
    parts = (part for cell in field.sample[:20] if isinstance(cell, list) for part in cell)
    return any(isinstance(part, list) and dict in map(type, part) for part in parts)

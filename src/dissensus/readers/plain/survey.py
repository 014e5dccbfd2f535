"""The reading of a form or a survey: a row for each annotator, and a column for each item."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dissensus.config.data import Columns
from dissensus.readers.columns import roles
from dissensus.readers.columns.items import is_prose
from dissensus.readers.columns.roles import plain
from dissensus.readers.plain import families
from dissensus.readers.plain.families import ENOUGH_ITEMS
from dissensus.readers.plain.profile import Column, ColumnSet, Profile
from dissensus.readers.plain.reading import Ballots, Keys, Reading, ReadingSearch, names_of
from dissensus.readers.tables import Row, listed, trimmed
from dissensus.readers.votes.labels import as_ticks

RESPONDENTS = "name respondent participant response email"  # words in their column's name


@dataclass(frozen=True, eq=False)
class Survey(Reading):
    """Reads each row as an annotator and each column as an item, by melting the table."""

    questions: ColumnSet = ()
    respondent: Column | None = None
    is_keyed: bool = False

    KEY, ROW_IS_ITEM = "items", False

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        if search.key not in ("", cls.KEY) or (_has_item_texts(search) and not search.key):
            return
        table, titles = _without_titles(search.table)
        free = [table[column.name] for column in search.free]
        if search.key:
            found = [tuple(table[column.name] for column in search.keyed)]
        else:
            found = _possible_questions([table[c.name] for c in search.answers], titles)
        for questions in (family for family in dict.fromkeys(found) if family[1:]):
            person = _respondent(search, table, [c for c in free if c not in questions])
            data = search.data.model_copy(update={"columns": Columns(label="label")})
            inner = ReadingSearch(_melted(table, questions, titles, person), data)
            people = (inner.table["annotator"],)
            votes, is_keyed = tuple(inner.keyed), bool(search.key)
            yield cls(inner, inner.usual, votes, people, questions, person, is_keyed)

    def ballots(self, row: int) -> Ballots:
        return [(self.voters[row], as_ticks(self.votes[0].cells[row]))]

    def objection(self) -> str:
        repeated = self.table.double_votes(self.item.id, self.annotators[0])
        return "someone has many rows" if 4 * repeated > len(self.table) else ""

    @property
    def is_named(self) -> bool:
        return self.is_keyed

    @property
    def support(self) -> int:
        is_credible = self.is_named or self.item.text or not self.panels.are_noise
        return super().support if is_credible else 0

    @property
    def likelihood(self) -> float:
        is_person = self.respondent and self.respondent.has_word(f"{RESPONDENTS} {roles.PEOPLE}")
        is_tall = len(self.annotators[0].values) > len(self.questions)
        share = len(self.questions) / (len(self.questions) + 3)
        seen = Counter(label for column in self.questions for label in column.labels)
        # A question on age has answers of its own, and a column such as Finished has no question.
        scales = (column.labels for column in self.questions if len(column.labels) > 1)
        has_strays = any(all(seen[label] == 1 for label in labels) for labels in scales)
        is_mixed = self.item.text and any(len(x.split()) < 3 for x in self.table["text"].values)
        is_series = len({re.sub(r"\d+", "", column.name) for column in self.questions}) == 1
        is_series &= not self.questions[0].name.startswith("column ")  # which had no name
        for_it = 2 * is_series + 25 * bool(self.item.text or is_person) + 30 * share
        return for_it - 3 * is_tall - 6 * bool(has_strays or is_mixed)

    def description(self) -> str:
        who = f", named in {self.respondent.name}" if self.respondent else ""
        items = listed(self.questions, most=2)
        return f"Each row is an annotator{who}, and each of {items} is an item."

    def keys(self, in_full: bool = False) -> Keys:
        person = self.respondent.name if self.respondent else None
        return {"columns.items": names_of(self.questions), "columns.annotator": person}


def _possible_questions(answers: list[Column], titles: dict[str, str]) -> list[ColumnSet]:
    spelt_out = [c for c in answers if len(titles.get(c.name, c.name).split()) > 3 and c.labels]
    alike = [*families.sharing_labels(spelt_out), *families.sharing_labels(answers)]
    return [tuple(spelt_out), *alike]


def _has_item_texts(search: ReadingSearch) -> bool:
    """Return whether the rows are about texts. A respondent's comment does not repeat."""
    texts = (column for column in search.free if column.is_text and not column.labels)
    repeating = (column for column in texts if search.table.repeats([column.name]))
    is_usual = bool(search.usual.text) and not roles.REMARKS.search(search.usual.text[0])
    return is_usual or any(len(column.values) > ENOUGH_ITEMS for column in repeating)


def _without_titles(table: Profile) -> tuple[Profile, dict[str, str]]:
    """Drop the further header rows of Qualtrics and SurveyMonkey, and return the questions."""
    top = [table.row(position) for position in range(min(2, len(table)))]
    is_header = list(map(_repeats_the_header, top))
    first = next(iter(table.columns.values())).filled
    starts_blank = len(first) > 2 and first[1:].all() and not first[0]
    is_header[:1] = [any(is_header[:1]) or bool(starts_blank)]
    if not is_header[0]:
        return table, {}
    rest = table.without(np.arange(len(table)) < sum(is_header), "a further row of the header")
    return rest, {name: trimmed(cell) for name, cell in top[0].items()}


def _repeats_the_header(row: Row) -> bool:
    cells = zip(row, map(trimmed, row.values()), strict=True)
    return any(plain(cell) == plain(name) or '{"ImportId"' in cell for name, cell in cells)


def _respondent(search: ReadingSearch, table: Profile, others: list[Column]) -> Column | None:
    if search.usual_annotator or not search.finds_annotator:
        return search.usual_annotator and table[search.usual_annotator.name]
    others = [*others, *(table[name] for name in search.usual.id)]
    apart = [c for c in others if len(c.values) >= 0.9 * len(table) and c.filled.all()]
    apart = [c for c in apart if not (c.has_word(roles.VOTE_METADATA) or c.is_text)]
    return max(apart, key=lambda c: (len(c.values), c.has_word(RESPONDENTS)), default=None)


def _melted(
    table: Profile, questions: ColumnSet, titles: dict[str, str], person: Column | None
) -> Profile:
    item, row = np.nonzero([column.filled for column in questions])
    starts = np.cumsum([0, *(len(column.values) for column in questions)])
    codes = np.array([column.codes for column in questions])[item, row] + starts[item]
    rows = [f"{table.table.unit} {number}" for number in table.numbers.tolist()]
    person = person or Column("", rows, np.arange(len(table)))
    columns = [
        Column("id", list(names_of(questions)), item),
        Column("annotator", person.values, person.codes[row]),
        Column("label", [value for column in questions for value in column.values], codes),
    ]
    texts = _without_shared_instruction([titles.get(c.name, c.name) for c in questions])
    if is_prose(texts):
        columns.append(Column("text", texts, item))
    unused = [n for n, c in table.columns.items() if c not in questions and c is not person]
    notes = [*table.table.notes, *([f"Columns not used: {listed(unused)}."] if unused else [])]
    melted = Profile(replace(table.table, notes=notes), table.numbers[row], columns)
    melted.left_out = table.left_out
    return melted


def _without_shared_instruction(titles: list[str]) -> list[str]:
    """Reduce titles such as "How does this sound? [TEXT]" to their own texts."""
    common = os.path.commonprefix(titles)  # noqa: RUF071 (these are not paths)
    shared = re.match(r"(?s).*(\[|[:?\n]\s*| - )", common) if titles[1:] else None
    start = shared.end() if shared else 0
    is_bracketed = bool(shared and shared[1] == "[")
    return [title[start:].removesuffix("]" if is_bracketed else "") for title in titles]

"""Telling which columns of a table, if any, each hold one annotator's votes.

A column for each question, for each class's count or for each box looks much the same.
"""

import re
from dataclasses import dataclass, field
from itertools import islice

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import key, plain
from dissensus.data.readers.columns.texts import prose_columns
from dissensus.data.readers.plain.chance import ENOUGH_ROWS, beat_chance, ever_agree, have_one_total
from dissensus.data.readers.plain.readings import CLASSES, NOT_PEOPLE, ask
from dissensus.data.readers.plain.slots import check_not_voters
from dissensus.data.readers.votes.labels import MAX_LEVELS, label_key
from dissensus.data.tables import Table, listed, structured, trimmed
from dissensus.errors import DissensusError

_PEOPLE = r"annotator|annotation|ann|rater|worker|coder|judge|label+er|vote|judge?ment"
_ANSWERS = r"rating|label|a|r|answer|response|choice"  # as often numbered by question
NUMBERED = re.compile(
    rf"(?:(?P<person>{_PEOPLE})|{_ANSWERS})[\W_]*\d+([\W_]*label)?"
    r"|(?P<lettered>annotator|rater|coder|judge)[\W_]+[a-z]",
    re.IGNORECASE,
)
WEIGHED_CELLS = 200_000
NO_VOTE = {"na", "n/a", "#n/a", "nan", "null"}  # as R and pandas write an empty cell


@dataclass
class Wide:
    people: list[str] = field(default_factory=list)  # none in a long table
    alike: list[str] = field(default_factory=list)  # hold the same labels, but are nobody's
    guesses: list[str] = field(default_factory=list)


def annotator_columns(
    table: Table, names: list[str], label: str | None, ids: list[str], data: DataSettings
) -> Wide:
    missing = set(map(label_key, data.missing))
    prose = prose_columns(names, table.sample)
    alike = _sharing_labels(table, [name for name in names if name not in prose], missing)
    numbered = [name for name in names if NUMBERED.fullmatch(name) and name not in prose]
    check_not_voters(table, numbered or alike)
    if len(numbered) > 1:
        people = _numbered_people(table, numbered, alike, label, missing)
        alike = alike if people[-1] in alike else []
    else:
        people = [name for name in alike if not NOT_PEOPLE.search(name)]
        if len(people) < 2:
            return Wide(guesses=_second_opinions(table, names, label, missing))
        if label:
            raise ask(table, people, f"may hold the votes, and so may {label}", label)
    if label and label in _sharing_labels(table, [people[-1], label], missing):
        alike = [*alike, label]
    wide = Wide(people, sorted(set(alike) - set(people), key=table.columns.index))
    override = key("columns.votes", people if len(people) <= 40 else ["A", "B"])
    if not all(names_a_person(name) for name in people):
        _check_evidence(table, people, ids, missing, is_numbered=len(numbered) > 1)
        wide.guesses.append(
            f"Read a column for each annotator: {listed(people)}. If they are classes, name them "
            f"with data.columns.choices or data.columns.counts; if not, confirm with {override}"
        )
    elif len(cells := _cells(table, people, missing)) >= ENOUGH_ROWS and not beat_chance(cells):
        wide.guesses.append(
            f"Read {listed(people)} as annotators, though they agree no better than chance. "
            f"If they are, confirm with {override}"
        )
    if wide.alike:
        wide.guesses.append(
            f"Not counted as votes: {listed(wide.alike)}. To count one, add it to {override}"
        )
    return wide


def _numbered_people(
    table: Table, numbered: list[str], alike: list[str], label: str | None, missing: set[str]
) -> list[str]:
    stems: dict[str, list[str]] = {}
    for name in numbered:
        stems.setdefault(plain(re.sub(r"\d+|(?<=[\W_])\w$", "", name)), []).append(name)
    if len(stems) > 1 and not set(numbered) <= set(alike):
        keys = " or ".join(key("columns.votes", names) for names in list(stems.values())[:3])
        raise DissensusError(
            f"In {table.source}, {listed(numbered)} do not all hold the same labels. "
            f"Say which columns hold votes, as with {keys}"
        )
    if label is None:
        return numbered
    if label in _sharing_labels(table, [numbered[0], label], missing):
        is_first = list(stems) == [plain(label)] and re.sub(r"\D", "", numbered[0]) == "2"
        return [label, *numbered] if is_first else numbered  # label, label2, label3
    if not ever_agree(_cells(table, numbered, missing)):
        raise ask(table, numbered, f"never agree, and the votes may be in {label}", label)
    return numbered


def _second_opinions(
    table: Table, names: list[str], label: str | None, missing: set[str]
) -> list[str]:
    """For a column such as label_bob, beside label."""
    stem = plain(label or "")
    kin = [name for name in names if stem in plain(name) and not NOT_PEOPLE.search(name)]
    if not label or label not in (same := _sharing_labels(table, [label, *kin], missing)):
        return []
    return [
        f"Only {label} was read. If each column is an annotator, add {key('columns.votes', same)}"
    ]


def names_a_person(name: str) -> bool:
    match = NUMBERED.fullmatch(name)
    return bool(match and (match["person"] or match["lettered"]))


def _sharing_labels(table: Table, names: list[str], missing: set[str]) -> list[str]:
    """The largest group of columns with labels in common, as columns named after people are."""
    values: dict[str, set[str]] = {name: set() for name in names}
    for _, row in table.rows() if len(names) > 1 else ():
        for name, seen in values.items():
            if len(seen) <= MAX_LEVELS and (cell := trimmed(row.get(name))):
                seen.add(cell)
    labels = {
        name: frozenset(map(label_key, seen)) - missing
        for name, seen in values.items()
        if len(seen) <= MAX_LEVELS
    }
    groups = [
        [name for name, seen in labels.items() if 2 * len(seen & shared) >= max(len(seen), 1)]
        for shared in dict.fromkeys(labels.values())
    ]
    return max((group for group in groups if len(group) > 1), key=len, default=[])


def _check_evidence(
    table: Table, people: list[str], ids: list[str], missing: set[str], is_numbered: bool
) -> None:
    cells = _cells(table, people, missing)
    if is_numbered:
        if len(cells) >= ENOUGH_ROWS and not beat_chance(cells):
            raise ask(table, people, "agree no better than chance")
        return
    if any(isinstance(structured(row.get(n)), list | dict) for row in table.sample for n in people):
        raise ask(table, people, "hold lists or objects")
    items = [hash(tuple(trimmed(row.get(n)) for n in ids)) for _, row in table.rows() if ids]
    if ids and len(set(items)) <= 0.6 * len(items):
        raise ask(table, people, "may be questions, not people, as the ids repeat")
    if have_one_total(cells):
        raise ask(table, people, "look like counts of votes")
    if not beat_chance(cells):
        raise ask(table, people, "agree no better than chance")
    if 2 * sum(bool(CLASSES.search(name)) for name in people) > len(people):
        raise ask(table, people, "are named as classes or questions are")


def _cells(table: Table, people: list[str], missing: set[str]) -> list[list[str]]:
    """The labels in the first rows. One that means no vote is empty."""
    rows = islice(table.rows(), max(100, WEIGHED_CELLS // len(people)))
    typed = [[trimmed(row.get(name)) for name in people] for _, row in rows]
    keys = {cell: label_key(cell) for cell in set().union(*typed)}
    return [
        ["" if keys[c] in missing or keys[c] in NO_VOTE else keys[c] for c in row] for row in typed
    ]

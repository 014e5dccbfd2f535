"""Telling which columns of a table, if any, each hold one annotator's votes.

A column for each question, for each class's count or for each box looks much the same.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from dissensus.config.data import DataSettings
from dissensus.data.readers.chance import beat_chance
from dissensus.data.readers.columns import key, plain
from dissensus.data.readers.labels import MAX_LEVELS, label_key
from dissensus.data.readers.text_columns import prose_columns
from dissensus.data.readers.ticks import holds_ticks
from dissensus.data.tables import Table, as_number, listed, structured, trimmed
from dissensus.errors import DissensusError

_PEOPLE = r"annotator|annotation|ann|rater|worker|coder|judge|label+er|vote|judge?ment"
_ANSWERS = r"rating|label|a|r|answer|response|choice"  # as often numbered by question
NUMBERED = re.compile(
    rf"(?:(?P<person>{_PEOPLE})|{_ANSWERS})[\W_]*\d+([\W_]*label)?"
    r"|(?P<lettered>annotator|rater|coder|judge)[\W_]+[a-z]",
    re.IGNORECASE,
)
# Columns that often hold the same values as the votes, and are nobody's.
NOT_PEOPLE = re.compile(
    r"(^|[\W_])(gold|majority|final|consensus|truth|adjudicated|(dis)?agreement|batch|round|fold"
    r"|count|is|has|num|id|flag|verified|retweets?|likes|replies|followers|favou?rites"
    r"|total|sum|mean|average|avg|median|mode)($|[\W_])",
    re.IGNORECASE,
)
# Classes that go together, so that their columns agree as people do.
CLASSES = re.compile(
    r"toxic|obscene|insult|threat|hate|offens|abus|sexis|racis|spam|rude|anger|fear|sadness"
    r"|disgust|positive|negative|neutral|sarcas|iron[yi]|fluen|coheren|relevan|helpful",
    re.IGNORECASE,
)
WEIGHED_CELLS = 1_000_000
ENOUGH_ROWS = 20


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
    if len(numbered) > 1:
        stems = {plain(re.sub(r"\d+|(?<=[\W_])\w$", "", name)) for name in numbered}
        if len(stems) > 1 and not set(numbered) <= set(alike):
            raise _unclear(table, f"{listed(numbered)} do not all hold the same labels")
        people, alike = numbered, alike if numbered[0] in alike else []
    else:
        people = [name for name in alike if not NOT_PEOPLE.search(name)]
        if len(people) < 2:
            return Wide()
        if label:
            raise DissensusError(
                f"In {table.source}, the votes could be in {label}, or in {listed(people)}. Say "
                f"which, with {key('columns.label', label)} or {key('columns.votes', people)}"
            )
    wide = Wide(people, sorted(set(alike) - set(people), key=names.index))
    override = key("columns.votes", people if len(people) <= 40 else ["A", "B"])
    if not all(names_a_person(name) for name in people):
        _check_evidence(table, people, ids, missing, is_numbered=people == numbered)
        wide.guesses.append(
            f"Read a column for each annotator: {listed(people)}. If they are classes, name them "
            f"with data.columns.choices or data.columns.counts; if not, confirm with {override}"
        )
    if wide.alike:
        wide.guesses.append(
            f"Not counted as votes: {listed(wide.alike)}. To count one, add it to {override}"
        )
    return wide


def no_labels(table: Table, names: list[str], has_annotator: bool) -> DissensusError:
    """The error for a table in which no column has a usual name for the votes."""
    boxes = [name for name in names if holds_ticks(table, name)]
    counts = [name for name in names if _holds_counts(table, name) and not NOT_PEOPLE.search(name)]
    fix = "Name the right one with data.columns.label=NAME"
    if not has_annotator:
        fix += ", or a column for each annotator with data.columns.votes=[A,B]"
    if len(counts) > 1 and not has_annotator:
        fix += f".\nIf each class has a column of counts: {key('columns.counts', counts)}"
    if len(boxes) > 1:
        fix += f".\nIf each class has a column of ticks: {key('columns.choices', boxes)}"
    return DissensusError(
        f'{table.source} has no column "label". Its columns are: {listed(table.columns)}.\n{fix}'
    )


def have_one_total(rows: list[list[str]]) -> bool:
    """Whether rows of differing numbers add up to the same, as counts of votes or shares do."""
    totals: Counter[float] = Counter()
    for cells in rows:
        numbers = [number for number in map(as_number, cells) if number is not None]
        if len(numbers) == len(cells) and len(set(numbers)) > 1:
            totals[round(sum(numbers), 1)] += 1
    return len(rows) >= ENOUGH_ROWS and max(totals.values(), default=0) > 0.8 * len(rows)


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
    rows = [row for _, row in islice(table.rows(), max(100, WEIGHED_CELLS // len(people)))]
    cells = [[label_key(trimmed(row.get(name))) for name in people] for row in rows]
    cells = [["" if cell in missing else cell for cell in row] for row in cells]
    if is_numbered:
        if len(rows) >= ENOUGH_ROWS and not beat_chance(cells):
            raise _ask(table, people, "agree no better than chance")
        return
    if any(isinstance(structured(row.get(n)), list | dict) for row in table.sample for n in people):
        raise _ask(table, people, "hold lists or objects")
    if ids and len({tuple(trimmed(row.get(n)) for n in ids) for row in rows}) <= 0.6 * len(rows):
        raise _ask(table, people, "may be questions, not people, as the ids repeat")
    if have_one_total(cells):
        raise _ask(table, people, "look like counts of votes")
    if not beat_chance(cells):
        raise _ask(table, people, "agree no better than chance")
    if 2 * sum(bool(CLASSES.search(name)) for name in people) > len(people):
        raise _ask(table, people, "are named as classes or questions are")


def _holds_counts(table: Table, name: str) -> bool:
    cells = [label_key(trimmed(row.get(name))) for row in table.sample]
    return any(cells) and all(cell.isdecimal() and len(cell) < 5 for cell in cells if cell)


def _ask(table: Table, people: list[str], finding: str) -> DissensusError:
    """Offers each reading that the cells allow."""
    readings = {"one question, of several": key("columns.label", people[0])}
    readings["an annotator each"] = key("columns.votes", people)
    beside = [name for name in table.columns if name in people or CLASSES.search(name)]
    if all(_holds_counts(table, name) for name in people):
        counts = [name for name in beside if _holds_counts(table, name)]
        readings["a class each, with its number of votes"] = key("columns.counts", counts)
    if all(holds_ticks(table, name) for name in people):
        boxes = [name for name in beside if holds_ticks(table, name)]
        readings["a class each, ticked or not"] = key("columns.choices", boxes)
    lines = "".join(f"\n  {reading}: {typed}" for reading, typed in readings.items())
    return DissensusError(
        f"In {table.source}, the columns {listed(people)} {finding}. What are they?{lines}"
    )


def _unclear(table: Table, reason: str) -> DissensusError:
    return DissensusError(
        f"In {table.source}, {reason}. Say which columns hold votes, with "
        "data.columns.label=NAME or data.columns.votes=[A,B]"
    )

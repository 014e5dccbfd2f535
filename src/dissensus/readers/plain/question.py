"""The question about a table that has several readings. Each is tried before it is offered."""

import re
from collections.abc import Sequence
from itertools import combinations

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError, Question
from dissensus.progress import counted
from dissensus.readers.columns.roles import NoVotesError, key
from dissensus.readers.merge.assembly import assemble
from dissensus.readers.plain.choice import Choice, PlainTable
from dissensus.readers.plain.lists import Lists
from dissensus.readers.plain.long import Long
from dissensus.readers.plain.maps import Maps
from dissensus.readers.plain.reading import Keys, Reading, names_of
from dissensus.readers.plain.survey import Survey
from dissensus.readers.plain.vote_table import collect
from dissensus.readers.tables import listed
from dissensus.readers.votes.labels import LabelVocabulary

MOST_LINES, MOST_TRIED = 5, 40
MOST_OFFERED = 10  # beyond the lines, further questions of the same form get only their keys
MOST_SINGLE = 2  # lines with one vote for each item, below one with several
TRIED_CELLS = 60_000
LONGEST_KEY = 160
NAME_THEM = (
    "If no line is right, name the columns yourself with data.columns.text=NAME, and likewise with "
    "id, annotator, and one of label, votes=[A,B], counts=[A,B] or choices=[A,B]."
)


def answer(table: PlainTable, data: DataSettings, may_have_none: bool = False) -> Reading:
    """The reading of the table. Raises a `Question` if there are several.

    A table beside others `may_have_none`, and then one value for each item is no vote for sure.
    """
    choice = table.choice(data)
    if (only := choice.settled) and (only.support or only.annotators or not may_have_none):
        return only
    lines, failures = _lines(table, choice.survivors, data)
    for reading, error in failures.items():
        if not lines or (reading.is_named and not isinstance(error, NoVotesError)):
            raise error
    if not lines:
        raise _unreadable(table, choice)
    others = [reading for reading in choice.survivors if reading not in failures]
    if failures and not may_have_none and (only := Choice(others, choice.ruled_out).settled):
        return only
    opening = (
        "can be read in several ways"
        if len(lines) > 1
        else "can be read in one way, if you confirm it"
    )
    doubts = filter(None, [choice.survivors[0].doubt()])
    finding = " ".join([f"{table.table.source} {opening}.", *doubts, *_objections(choice)])
    further = [" ".join(keys) for keys in list(lines.values())[MOST_LINES:]]
    advice = f"{NAME_THEM} Other questions: {' or '.join(further)}" if further else NAME_THEM
    raise Question(finding, dict(list(lines.items())[:MOST_LINES]), advice)


def _lines(
    table: PlainTable, readings: list[Reading], data: DataSettings
) -> tuple[dict[str, list[str]], dict[Reading, DissensusError]]:
    """Try the readings. Return the keys of those worth offering, and the errors of the failed."""
    lines, failures, offered = {}, {}, list[Reading]()
    parallel = _parallel_questions(readings)
    for reading in dict.fromkeys([*parallel, *readings[:MOST_TRIED]]):
        if reading in parallel or (
            len(offered) < MOST_LINES and _is_worth_a_line(reading, offered)
        ):
            try:
                typed, outcome = _tried(table, reading, data)
            except DissensusError as error:
                failures[reading] = error
            else:
                lines[f"{reading.description()} {outcome}"] = typed
                offered.append(reading)
    return lines, failures


def _parallel_questions(readings: list[Reading]) -> list[Reading]:
    """Return the likeliest reading's kind for each of three or more series with the same seats.

    Such series, as price_1..price_3 and delay_1..delay_3, are questions, in the file's order.
    """
    for first in readings[:1]:
        series = {tuple(seats.values()): list(seats) for seats in first.search.series}
        form = (type(first), first.item, first.annotators, series.get(first.votes, []))
        alike = [
            r for r in readings if (type(r), r.item, r.annotators, series.get(r.votes)) == form
        ]
        if len(alike) > 2:
            return sorted(alike, key=lambda reading: list(series).index(reading.votes))[
                :MOST_OFFERED
            ]
    return []


def _is_worth_a_line(reading: Reading, offered: list[Reading]) -> bool:
    """Readings of one vote for each item come by the dozen, and the text is chosen only once."""
    first = offered[0] if offered else reading
    if isinstance(first, Survey) and first.item.text:  # its columns are questions, and nothing else
        return isinstance(reading, Survey)
    if first.support and not reading.support:
        is_explained = first.annotators and {*reading.votes} & {*first.votes, *first.annotators}
        return not is_explained and sum(not other.support for other in offered) < MOST_SINGLE
    kin = [other for other in offered if type(other) is type(reading)]
    twins = (x for x in kin if (x.votes, x.annotators) == (reading.votes, reading.annotators))
    return reading.votes == first.votes or not any((x.items == reading.items).all() for x in twins)


def _tried(table: PlainTable, reading: Reading, data: DataSettings) -> tuple[list[str], str]:
    """The fewest keys that leave only this reading, and what they give."""
    fewest, further = reading.keys(), reading.keys(in_full=True)
    more = [name for name in further if name not in fewest]
    for added in (part for size in range(len(more) + 1) for part in combinations(more, size)):
        keys = fewest | {name: further[name] for name in added}
        chosen = table.choice(keyed := _with_keys(data, keys)).settled
        if chosen and _roles(chosen) == _roles(reading):
            break
    else:
        raise _unreadable(table, Choice([]))
    share = TRIED_CELLS / (len(chosen.table) * (len(chosen.votes) if chosen.ROW_IS_ITEM else 1))
    rows = chosen.items <= share * chosen.items.max()
    votes = assemble([collect(chosen, keyed, LabelVocabulary(keyed), rows)], keyed)
    totals = votes.totals()
    outcome = ", ".join(counted(totals[name], name) for name in ("items", "annotators", "votes"))
    columns = table.table.columns
    typed = [key(name, _shortened(value, columns)) for name, value in keys.items()]
    return typed, outcome if rows.all() else f"{outcome} in its first part"


def _roles(reading: Reading) -> tuple[object, ...]:
    named = names_of(reading.votes + reading.annotators)
    return reading.KEY, named, reading.item.columns, reading.item.text


def _with_keys(data: DataSettings, keys: Keys) -> DataSettings:
    """The user's own key for the votes gives way, as it may be the less exact."""
    columns = data.columns.model_dump(exclude={"label"}, exclude_none=True)
    columns |= {
        name.removeprefix("columns."): value[0] if value and len(value) == 1 else value
        for name, value in keys.items()
        if name != "scale"
    }
    given = {
        "columns": columns,
        "scale": keys.get("scale", data.scale),
        "annotators": None,
        "machines": None,
    }
    columns.pop("traits", None)
    return DataSettings.model_validate(data.model_dump() | given)


def _shortened(value: str | Sequence[str] | None, columns: list[str]) -> str | Sequence[str]:
    """Neighbouring columns as FIRST..LAST, and one with an awkward name by its place, as #3."""
    if value is None or isinstance(value, str):
        return "null" if value is None else _shortened([value], columns)
    places = {name: place for place, name in enumerate(columns)}

    def typed(name: str) -> str:
        is_awkward = len(name) > 30 or re.search(r"""["'\n\r\t\[\]$]|\.\.|^\.|\.$|: """, name)
        return f"#{places[name] + 1}" if is_awkward and name in places else name

    runs: list[list[str]] = []
    is_long = len(",".join(value)) > LONGEST_KEY or list(map(typed, value)) != list(value)
    for name in value:
        if is_long and runs and places.get(name, -1) == places.get(runs[-1][-1], -9) + 1:
            runs[-1].append(name)
        else:
            runs.append([name])
    parts = [f"{typed(run[0])}..{typed(run[-1])}" if run[1:] else typed(run[0]) for run in runs]
    return parts[0] if len(value) == 1 else parts


def _objections(choice: Choice) -> list[str]:
    """For each column with a usual name, that of the reading which suits its cells."""
    reasons: dict[str, str] = {}
    for reading in choice.ruled_out:
        column = reading.votes[0]
        if type(reading) in (Lists, Maps) or (type(reading) is Long and column.name not in reasons):
            reasons[column.parent or column.name] = reading.objection()
    return [f"The votes are not in {name}: {reason}." for name, reason in reasons.items()]


def _unreadable(table: PlainTable, choice: Choice) -> DissensusError:
    return NoVotesError(
        "\n".join(
            [
                f"{table.table.source} has no column of votes. Its columns are: "
                f"{listed(table.table.columns)}.",
                *_objections(choice),
                "Name the right one with data.columns.label=NAME.",
            ]
        )
    )

"""Ask the user about a table that has several readings. Each is tried before it is offered."""

import re
from collections.abc import Sequence
from itertools import combinations

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError, Question
from dissensus.progress import counted
from dissensus.readers.columns.roles import NoVotesError, key
from dissensus.readers.merge.assembly import assemble
from dissensus.readers.plain.cells import Lists, Maps
from dissensus.readers.plain.choice import Choice, PlainTable
from dissensus.readers.plain.long import Long
from dissensus.readers.plain.reading import Keys, Reading, names_of
from dissensus.readers.plain.survey import Survey
from dissensus.readers.plain.vote_table import collect
from dissensus.readers.tables import listed
from dissensus.readers.votes.labels import LabelVocabulary

MOST_LINES, MOST_TRIED = 5, 40
MOST_PARALLEL = 10  # questions of one form; those beyond the lines get only their keys
MOST_SINGLE = 2  # lines with one vote for each item, below a line with several
TRIED_CELLS = 60_000
LONGEST_KEY = 160
NAME_THEM = (
    "If no line is right, name the columns yourself with data.columns.text=NAME, and likewise with "
    "id, annotator, and one of label, votes=[A,B], counts=[A,B] or choices=[A,B]."
)


def answer(table: PlainTable, data: DataSettings, may_have_none: bool = False) -> Reading:
    """Return the table's reading, or raise a `Question` that lists the possible ones.

    A table beside others `may_have_none`. Then one value for each item need not be a vote.
    """
    choice = table.choice(data)
    if (only := choice.settled) and (only.support or only.annotators or not may_have_none):
        return only
    lines, failures = _lines(table, choice.survivors, data)
    for reading, error in failures.items():
        if not lines or (reading.is_named and not isinstance(error, NoVotesError)):
            raise error
    if not lines:
        raise _no_votes(table, _objections(choice))
    others = [reading for reading in choice.survivors if reading not in failures]
    if failures and not may_have_none and (only := Choice(others, choice.ruled_out).settled):
        return only
    ways = "several ways" if lines[1:] else "one way, if you confirm it"
    findings = [f"{table.table.source} can be read in {ways}.", others[0].doubt()]
    further = " or ".join(" ".join(keys) for _, keys in lines[MOST_LINES:])
    advice = f"{NAME_THEM} Other questions: {further}" if further else NAME_THEM
    finding = " ".join(filter(None, findings + _objections(choice)))
    raise Question(finding, dict(lines[:MOST_LINES]), advice)


def _lines(
    table: PlainTable, readings: list[Reading], data: DataSettings
) -> tuple[list[tuple[str, list[str]]], dict[Reading, DissensusError]]:
    """Try the readings. Return the words and keys of those worth offering, and any errors."""
    lines, failures, offered = {}, {}, list[Reading]()
    parallel = _parallel_questions(readings)
    for reading in dict.fromkeys([*parallel, *readings[:MOST_TRIED]]):
        if reading in parallel or _is_worth_a_line(reading, offered):
            try:
                typed, outcome = _try(table, reading, data)
            except DissensusError as error:
                failures[reading] = error
            else:
                lines[f"{reading.description()} {outcome}"] = typed
                offered.append(reading)
    return list(lines.items()), failures


def _parallel_questions(readings: list[Reading]) -> list[Reading]:
    """Return the readings that are different questions put to the same annotators.

    They are three or more series of columns, such as price_1..price_3 and delay_1..delay_3.
    """
    forms = {r: (type(r), r.item, r.annotators, r.search.series.get(r.votes, r)) for r in readings}
    alike = [reading for reading in readings if forms[reading] == forms[readings[0]]]
    alike.sort(key=lambda reading: list(reading.table.columns).index(reading.votes[0].name))
    return alike[:MOST_PARALLEL] if alike[2:] else []


def _is_worth_a_line(reading: Reading, offered: list[Reading]) -> bool:
    """Return whether a reading differs enough from those offered to get a line of its own."""
    first = offered[0] if offered else reading
    if len(offered) >= MOST_LINES:
        return False
    if isinstance(first, Survey) and first.item.text:  # its columns are questions, and nothing else
        return isinstance(reading, Survey)
    if first.support and not reading.support:
        is_explained = first.annotators and {*reading.votes} & {*first.votes, *first.annotators}
        return not is_explained and sum(not other.support for other in offered) < MOST_SINGLE
    kin = (other for other in offered if type(other) is type(reading))
    twins = (x for x in kin if (x.votes, x.annotators) == (reading.votes, reading.annotators))
    return reading.votes == first.votes or not any((x.items == reading.items).all() for x in twins)


def _try(table: PlainTable, reading: Reading, data: DataSettings) -> tuple[list[str], str]:
    """Return the fewest keys that leave only this reading, and the counts that they give."""
    fewest, further = reading.keys(), reading.keys(in_full=True)
    more = [name for name in further if name not in fewest]
    for added in (part for size in range(len(more) + 1) for part in combinations(more, size)):
        keys = fewest | {name: further[name] for name in added}
        chosen = table.choice(keyed := _with_keys(data, keys)).settled
        if chosen and _roles(chosen) == _roles(reading):
            break
    else:
        raise _no_votes(table, [])
    share = TRIED_CELLS / (len(chosen.table) * (len(chosen.votes) if chosen.ROW_IS_ITEM else 1))
    rows = chosen.items <= share * chosen.items.max()
    totals = assemble([collect(chosen, keyed, LabelVocabulary(keyed), rows)], keyed).totals()
    outcome = ", ".join(counted(totals[name], name) for name in ("items", "annotators", "votes"))
    typed = [key(name, _shortened(value, table.table.columns)) for name, value in keys.items()]
    return typed, outcome if rows.all() else f"{outcome} in its first part"


def _roles(reading: Reading) -> tuple[object, ...]:
    voting = names_of(reading.votes + reading.annotators)
    return reading.KEY, voting, reading.item.columns, reading.item.text


def _with_keys(data: DataSettings, keys: Keys) -> DataSettings:
    """Add a reading's keys. They replace data.columns.label, which may be less exact."""
    columns = data.columns.model_dump(exclude={"label", "traits"}, exclude_none=True)
    for name, value in keys.items():
        columns[name.removeprefix("columns.")] = value[0] if value and len(value) == 1 else value
    scale = columns.pop("scale", data.scale)
    given = {"columns": columns, "scale": scale, "annotators": None, "machines": None}
    return DataSettings.model_validate(data.model_dump() | given)


def _shortened(value: str | Sequence[str] | None, columns: list[str]) -> str | Sequence[str]:
    """Write adjacent columns as FIRST..LAST, and one with an awkward name by its place, as #3."""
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
    """Say why each column with a usual name holds no votes, by the shape that suits its cells."""
    reasons: dict[str, str] = {}
    for reading in choice.ruled_out:
        column = reading.votes[0]
        if type(reading) in (Lists, Maps) or (type(reading) is Long and column.name not in reasons):
            reasons[column.root] = reading.objection()
    return [f"The votes are not in {name}: {reason}." for name, reason in reasons.items()]


def _no_votes(plain: PlainTable, objections: list[str]) -> NoVotesError:
    table = plain.table
    finding = f"{table.source} has no column of votes. Its columns are: {listed(table.columns)}."
    advice = "Name the right one with data.columns.label=NAME."
    return NoVotesError("\n".join([finding, *objections, advice]))

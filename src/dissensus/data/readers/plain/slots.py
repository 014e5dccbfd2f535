"""Wide tables whose numbered columns are places, not people: worker_1 cast the vote in label_1."""

import re

from dissensus.data.readers.columns.roles import key, plain
from dissensus.data.tables import Table, listed, trimmed
from dissensus.errors import DissensusError

_VOTER = re.compile(
    r"(?:annotator|rater|worker|coder|judge|turker|turk)(?:id|name)?(\d+)(?:id|name)?"
)


def voter_columns(table: Table, votes: list[str]) -> dict[str, str]:
    """For each column of votes, the one that says who voted there. Empty unless all have one."""
    by_number = {
        _number(name): name
        for name in table.columns
        if _VOTER.fullmatch(plain(name)) and name not in votes
    }
    voters = {name: by_number.get(_number(name), "") for name in votes}
    names = set(voters.values())
    return (
        voters if len(names - {""}) == len(votes) and _hold_names(table, list(names), votes) else {}
    )


def check_not_voters(table: Table, columns: list[str]) -> None:
    """Refuses columns that were taken for votes, if they say who cast the votes in others."""
    series: dict[str, list[str]] = {}
    for name in table.columns:
        if _number(name):
            series.setdefault(re.sub(r"\d+", "", name), []).append(name)
    for votes in series.values():
        voters = list(voter_columns(table, votes).values())
        if len(voters) > 1 and set(voters) <= set(columns):
            raise DissensusError(
                f"In {table.source}, {listed(voters)} and {listed(votes)} do not hold the same "
                f"labels. If the first are the votes, add {key('columns.votes', voters)}\n"
                f"If they say who voted in the others, add {key('columns.votes', votes)}"
            )


def _number(name: str) -> str:
    return re.sub(r"\D", "", name)


def _hold_names(table: Table, voters: list[str], votes: list[str]) -> bool:
    """Nobody has two places in a row, and most names are no labels."""
    rows = [[name for n in voters if (name := trimmed(row.get(n)))] for row in table.sample]
    names = set().union(*rows)
    labels = {trimmed(row.get(name)) for row in table.sample for name in votes}
    repeated = sum(len(set(row)) < len(row) for row in rows)
    return repeated <= 0.05 * len(rows) and 2 * len(names - labels) > len(names)

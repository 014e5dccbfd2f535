"""Finding the column that plays a role, by its usual names or by the one that the user gives."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from dissensus.errors import DissensusError, UnmatchedKey
from dissensus.readers.columns.names import USUAL
from dissensus.readers.tables import listed

RETURNED_ID = "dissensus_id"  # our id for an item that was sent out for more votes
ANY_QUESTION = "*"  # as data.question, it reads each file's only question, whatever its name


class NoVotesError(DissensusError):
    """A table has no column of votes. Beside other files, it may still give their texts."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Remove case and punctuation from a name, so that "Worker ID" equals "worker_id"."""
    composed = unicodedata.normalize("NFC", name.casefold())
    return "".join(sign for sign in composed if unicodedata.category(sign)[0] in "LMNS")


def named(name: str, columns: Sequence[str]) -> str | None:
    """Find a column by its name, ignoring case and punctuation."""
    if name in columns:
        return name
    wanted = plain(name)
    return next((column for column in columns if plain(column) == wanted), None)


def first_named(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """Find the column with the earliest of several names."""
    by_plain_name = {plain(column): column for column in reversed(columns)}
    for name in names:
        if column := name if name in columns else by_plain_name.get(plain(name)):
            return column
    return None


def is_unnamed(column: str) -> bool:
    """Return whether a column had no name, as an index that pandas saved has none."""
    return bool(re.fullmatch(r"column \d+|Unnamed: [\d.]+", column))


def usual(role: str, columns: Sequence[str]) -> str | None:
    return first_named(USUAL[role].split(), columns)


def required(role: str, given: str, columns: Sequence[str], source: object) -> str:
    if found := matching_columns(given, columns):
        return found[0]
    raise missing_column(role, columns, source, given)


def all_required(
    role: str, given: str | Sequence[str] | None, columns: Sequence[str], source: object
) -> list[str]:
    found = [
        matching_columns(name, columns) or [required(role, name, columns, source)]
        for name in as_list(given)
    ]
    return list(dict.fromkeys(column for run in found for column in run))


def matching_columns(name: str, columns: Sequence[str]) -> list[str]:
    """Find columns by name, by position as in #3, or as a range FIRST..LAST."""
    if name in columns:
        return [name]
    ends = [
        columns[int(end[1:]) - 1 :][:1]
        if re.fullmatch(r"#[1-9]\d{0,8}", end)
        else as_list(named(end, columns))
        for end in name.split("..", 1)
    ]
    if not all(ends):
        return as_list(named(name, columns))
    return list(columns[columns.index(ends[0][0]) : columns.index(ends[-1][0]) + 1])


def as_list(given: str | Sequence[str] | None) -> list[str]:
    return [given] if given and isinstance(given, str) else list(given or ())


def prefixed(prefix: str, columns: Sequence[str]) -> dict[str, str]:
    """Map the rest of each name that starts with `prefix` to its column."""
    return {name[len(prefix) :]: name for name in columns if name.lower().startswith(prefix)}


def missing_column(
    role: str, columns: Sequence[str], source: object, given: str | None = None
) -> DissensusError:
    message = (
        f'{source} has no column "{given or role}". Its columns are: {listed(columns)}.\n'
        f"Name the right one with data.columns.{role}=NAME."
    )
    is_about_votes = role in ("label", "votes", "counts", "choices")
    return NoVotesError(message) if is_about_votes else UnmatchedKey(message, f"columns.{role}")


def key(name: str, value: str | Sequence[str]) -> str:
    """Return data.KEY=VALUE, quoted so that it can be pasted into a shell."""
    if not isinstance(value, str):
        parts = (f'"{part}"' if re.search(r"[,\[\]]", part) else part for part in value)
        value = f"[{','.join(parts)}]"
    return shlex.quote(f"data.{name}={value}")


def named_question(given: str, questions: Sequence[str]) -> str | None:
    """Find a question by its name, or by "tone" for MTurk's "tone.label"."""
    parts = [name for name in questions if named(given, [name.partition(".")[0]])]
    return named(given, questions) or (parts[0] if len(parts) == 1 else None)


def one_question(
    questions: Sequence[str], given: str | None, source: object, advice: str = ""
) -> str | None:
    """Return the question to read, or ask the user to pick one of several."""
    if given is None and len(questions) <= 1:
        return questions[0] if questions else None
    if given is not None and (question := named_question(given, questions)):
        return question
    if not questions:
        message = f'{source} has no question "{given}". Leave data.question out.'
        raise UnmatchedKey(message, "question")
    problem = "holds several questions" if given is None else f'has no question "{given}". It has'
    keys = " or ".join(key("question", name) for name in questions[:4])
    asking = f"{source} {problem}: {listed(questions)}. Pick one, as with {keys}"
    raise DissensusError(f"{asking}\n{advice}" if advice else asking)

"""Among several exports of one project, the newest replaces the others."""

import re
from collections.abc import Hashable
from itertools import combinations
from pathlib import Path

from dissensus.data.inputs import is_blank
from dissensus.errors import DissensusError
from dissensus.readers.tables.opening import natural_order
from dissensus.readers.votes.vote_file import ItemBuilder, VoteFile, comparable

OUTDATED = "a newer export of the project has this task"


def drop_older_exports(files: list[VoteFile]) -> tuple[list[VoteFile], list[str]]:
    """Remove what newer exports replace. Return the files that still count, and notes.

    An export that lacks most of an older one's voted items was filtered, and replaces only its own
    items. An export with votes on every task says nothing about the tasks that have none.
    """
    by_age = sorted((file for file in files if file.snapshot.marks), key=lambda f: f.snapshot.time)
    replaced, notes = set[VoteFile](), []
    for older, newer in combinations(by_age, 2):
        if older in replaced or older.snapshot.marks.isdisjoint(newer.snapshot.marks):
            continue
        _check_order(older, newer, files)
        old, new = _name(older), _name(newer)
        held = {(_content(item), item.is_copy) for item in newer.items}
        shared = {item for item in older.items if (_content(item), item.is_copy) in held}
        voted = {vote.item for vote in older.votes}
        if 2 * len(shared & voted) >= len(voted):
            gone = len(_ballots(older) - _ballots(newer))
            lists_unvoted = len({vote.item for vote in newer.votes}) < len(newer.items)
            dropped = set(older.items) if lists_unvoted else shared | voted
            older.items = [item for item in older.items if item not in dropped]
            older.votes, older.left_out = [], []
            replaced.add(older)
            notes.append(
                f"{new} is a newer export of the project in {old}, and takes its place."
                + (f" Votes deleted since: {gone:,}." if gone else "")
            )
        else:
            _withdraw(older, shared)
            notes.append(
                f"{new} is a newer export of a part of the project in {old}, and takes its place "
                f"for the items that both have: {len(shared):,}."
            )
    return [file for file in files if file.items or file not in replaced], notes


def _check_order(older: VoteFile, newer: VoteFile, files: list[VoteFile]) -> None:
    """Refuse a pair in which the seemingly older file may be a later one with votes deleted.

    The numbers in the files' names, or else the order in which they were given, must agree with
    the times inside them.
    """
    if older.snapshot.dates_deletions or not older.snapshot.marks < newer.snapshot.marks:
        return
    old, new = _name(older), _name(newer)
    is_listed_later = files.index(older) > files.index(newer)
    if old != new and len({re.sub(r"\d+", "", Path(name).stem) for name in (old, new)}) == 1:
        is_listed_later = natural_order(old) > natural_order(new)
    if is_listed_later and _ballots(older) < _ballots(newer):
        raise DissensusError(
            f"The order of {new} and {old} cannot be told. They export one project, and either "
            f"{old} is newer and votes were deleted, or it is older and votes were added. "
            "Name only the newest export."
        )


def _name(file: VoteFile) -> str:
    return Path(str(file.table.source)).name


def _content(item: ItemBuilder) -> Hashable:
    """Identify a task by its text, since JSON and CSV exports may give it different ids."""
    return item.id if is_blank(item.text) else comparable(item.text)


def _ballots(file: VoteFile) -> set[Hashable]:
    return {(_content(vote.item), vote.annotator) for vote in file.votes}


def _withdraw(file: VoteFile, items: set[ItemBuilder]) -> None:
    """Drop the votes on those items, except on tasks that we sent, which a filter may omit."""
    for item in items:
        item.decision, item.is_pending = None, False
    votes, file.votes = file.votes, []
    for vote in votes:
        if vote.item in items and vote.row not in file.returned_rows:
            file.leave_out(vote.row, OUTDATED)
        else:
            file.votes.append(vote)

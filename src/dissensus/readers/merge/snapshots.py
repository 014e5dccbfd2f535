"""Of several exports of one project, the newest is the truth about it."""

from collections.abc import Hashable
from itertools import combinations
from pathlib import Path

from dissensus.data.inputs import is_blank
from dissensus.readers.votes.collector import Collector, ItemBuilder, comparable

OUTDATED = "a newer export of the project has this task"


def newest(files: list[Collector]) -> tuple[list[Collector], list[str]]:
    """The files that still count, and what the user should know of the others.

    An export that lacks most of an older one's voted items was filtered, and speaks only for its
    own. Nor does one with votes on every task say anything of the tasks that have none.
    """
    by_age = sorted((file for file in files if file.snapshot.marks), key=lambda f: f.snapshot.time)
    replaced, notes = set[Collector](), []
    for older, newer in combinations(by_age, 2):
        if older in replaced or older.snapshot.marks.isdisjoint(newer.snapshot.marks):
            continue
        old, new = (Path(str(file.table.source)).name for file in (older, newer))
        held = {(_content(draft), draft.is_copy) for draft in newer.drafts}
        shared = [draft for draft in older.drafts if (_content(draft), draft.is_copy) in held]
        if 2 * sum(bool(draft.votes) for draft in shared) >= _voted_items(older):
            gone = len(_ballots(older) - _ballots(newer))
            lists_unvoted = _voted_items(newer) < len(newer.drafts)
            unseen = set() if lists_unvoted else set(older.drafts) - set(shared)
            older.drafts = [draft for draft in older.drafts if draft in unseen and not draft.votes]
            older.left_out, older.voted_again = [], []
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
    return [file for file in files if file.drafts or file not in replaced], notes


def _content(draft: ItemBuilder) -> Hashable:
    """JSON and CSV may give one task different ids."""
    return draft.id if is_blank(draft.text) else comparable(draft.text)


def _voted_items(file: Collector) -> int:
    return sum(bool(draft.votes) for draft in file.drafts)


def _ballots(file: Collector) -> set[Hashable]:
    return {(_content(draft), voter) for draft in file.drafts for voter in draft.votes}


def _withdraw(file: Collector, drafts: list[ItemBuilder]) -> None:
    """The votes on an item's own task. The filter may have left out those that we sent for it."""
    for draft in drafts:
        draft.decision, draft.is_pending = None, False
        for voter, vote in list(draft.votes.items()):
            if vote.number not in file.returned_rows:
                file.leave_out(vote.number, OUTDATED)
                del draft.votes[voter]

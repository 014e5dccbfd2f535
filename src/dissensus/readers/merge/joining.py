"""Match the items of several files, and drop the exports that a newer export replaces."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path

from dissensus.data.inputs import Text, is_blank
from dissensus.errors import DissensusError
from dissensus.readers.columns.items import split_named
from dissensus.readers.merge.long_table import LongTable
from dissensus.readers.tables import listed
from dissensus.readers.tables.formulas import bare, unguarded
from dissensus.readers.tables.opening import natural_order
from dissensus.readers.votes.vote_file import ItemBuilder, VoteFile, comparable, differ

Matches = dict[ItemBuilder, ItemBuilder]  # from a later file's item to the earlier, same item
OUTDATED = "a newer export of the project has this task"
FEWEST_NEW_VOTES = 10  # by which a CSV export counts as later; fewer may have been deleted by hand


def join(table: LongTable, may_name_annotators: bool) -> Matches:
    """Merge each item into its copy in an earlier file, and point its votes to that copy."""
    files = table.files
    if len(files) == 1:
        return {}
    _check_fields(files)
    names = _short_names(files)
    table.notes.append(f"Read {len(files)} files: {listed(names)}.")
    splits = list(map(split_named, names))
    if all(splits) and len(set(splits)) > 1 and not any(file.columns.split for file in files):
        for file, split in zip(files, splits, strict=True):
            for item in file.items:
                item.split = split
        table.guesses.append(
            "Each file was read as the split in its name. "
            "To use a column, add data.columns.split=NAME"
        )
    index, matches = _ItemIndex(files), Matches()
    for file in files:
        matches |= index.match(file.items)
    table.replace("item", dict(matches.items()))
    table.drop_copied_files()
    if matches and may_name_annotators and table.votes["file"].nunique() > 1:
        table.name_annotators_by_file(dict(zip(files, names, strict=True)))
    if by_text := sum(_id(item) != _id(earlier) for item, earlier in matches.items()):
        table.guesses.append(
            f"Items joined across files by their text, as their ids differ: {by_text:,}. "
            "If a column holds ids that the files share, add data.columns.id=NAME"
        )
    for item, earlier in matches.items():
        _merge(item, earlier)
    return matches


class _ItemIndex:
    """The items of the files that have been matched so far."""

    def __init__(self, files: list[VoteFile]) -> None:
        self.files = files
        self.by_id: dict[str, list[ItemBuilder]] = defaultdict(list)
        self.by_text: dict[Text, list[ItemBuilder]] = defaultdict(list)

    def match(self, items: list[ItemBuilder]) -> Matches:
        """Match one file's items to earlier ones, and add the unmatched items to the index."""
        matches, clashes = Matches(), Matches()
        for item in items:
            for earlier in self.by_id.get(_id(item), ()):
                if not _in_two_splits(item, earlier):
                    is_other_text = differ(item.text, earlier.text)
                    (clashes if is_other_text else matches).setdefault(item, earlier)
        clashes = {item: earlier for item, earlier in clashes.items() if item not in matches}
        unmatched = [item for item in items if item not in matches]
        if len(matches) > len(clashes):  # the files share their ids
            unmatched = [item for item in unmatched if item.origin != "column"]
            for item, earlier in clashes.items():
                if item.origin == earlier.origin == "column":
                    problem = item.text_clash(earlier.table.place(earlier.row))
                    raise item.table.error(item.row, problem)
        taken = {earlier for item, earlier in matches.items() if item.origin != "returned"}
        matches |= self._match_by_text(unmatched, taken)
        for item in (item for item in items if item not in matches):
            self.by_id[_id(item)].append(item)
            self.by_text[comparable(item.text)].append(item)
        return matches

    def _match_by_text(self, items: list[ItemBuilder], taken: set[ItemBuilder]) -> Matches:
        """Match items by their texts. The copies of a repeated text are paired in order."""
        free: dict[Text, deque[ItemBuilder]] = {}
        matches = {}
        for item in items:
            text = comparable(item.text)
            if is_blank(text) or text not in self.by_text:
                continue
            if item.origin == "returned":
                matches[item] = self.by_text[text][0]
                continue
            if text not in free:
                free[text] = deque(other for other in self.by_text[text] if other not in taken)
            if free[text] and not self._are_distinct(item, free[text][0]):
                matches[item] = free[text].popleft()
        return matches

    def _are_distinct(self, item: ItemBuilder, other: ItemBuilder) -> bool:
        """Return whether two equal texts are two items, by their splits or their ids and voters."""
        have_own_ids = item.origin == other.origin == "column"
        share_a_voter = have_own_ids and any(self._voters[item] & self._voters[other])
        return _in_two_splits(item, other) or share_a_voter

    @cached_property
    def _voters(self) -> dict[ItemBuilder, set[str]]:
        voters = defaultdict(set)
        for vote in (vote for file in self.files for vote in file.votes):
            voters[vote.item].add(vote.annotator)
        return voters


def _id(item: ItemBuilder) -> str:
    return bare(item.id).strip()


def _in_two_splits(item: ItemBuilder, other: ItemBuilder) -> bool:
    return len({item.split, other.split} - {""}) > 1


def _merge(later: ItemBuilder, item: ItemBuilder) -> None:
    """Copy what a later file says about an item into the earlier file's item."""
    if item.origin == "made" and later.origin != "made":
        item.id, item.origin = later.id, later.origin
    if is_blank(item.text) or tuple(map(unguarded, item.text)) == later.text:
        item.text = later.text
    if unguarded(item.id) == later.id:
        item.id = later.id
    item.split, item.gold = item.split or later.split, later.gold or item.gold
    if later.decision:
        item.decision, item.decided_by = later.decision, later.decided_by
    item.is_pending |= later.is_pending
    item.also_asked += later.also_asked
    if item.is_copy and not later.is_copy:
        item.is_copy, item.task_data = False, later.task_data or item.task_data
    item.task_data, item.shares = item.task_data or later.task_data, later.shares or item.shares


def _check_fields(files: list[VoteFile]) -> None:
    for first, file in pairwise(file for file in files if file.columns.text):
        if len(file.columns.text) != len(first.columns.text):
            raise DissensusError(
                f"The text is {listed(first.columns.text)} in {first.table.source}, but "
                f"{listed(file.columns.text)} in {file.table.source}. Read the same fields from "
                "both, with data.columns.text=[A,B]."
            )


def _short_names(files: list[VoteFile]) -> list[str]:
    """Return the shortest part of each path that tells the files apart."""
    paths = [Path(str(file.table.source)) for file in files]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        if len(set(names)) == len(files):
            return names
    return [f"{path.name} {number}" for number, path in enumerate(paths, start=1)]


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
        old, new = _file_name(older), _file_name(newer)
        held = {(_content(item), item.is_copy) for item in newer.items}
        shared = {item for item in older.items if (_content(item), item.is_copy) in held}
        voted = {vote.item for vote in older.votes}
        if 2 * len(shared & voted) >= len(voted):
            gone = len(_voters_by_task(older) - _voters_by_task(newer))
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

    A CSV export does not date a deletion, so deleting the latest votes looks like adding them.
    Only many later votes count as progress, and only if the files' names or order agree.
    """
    before, after = (
        {(_content(vote.item), vote.annotator, vote.time) for vote in file.votes}
        for file in (older, newer)
    )
    if older.snapshot.dates_deletions or not before < after:
        return
    old, new = _file_name(older), _file_name(newer)
    is_listed_later = files.index(older) > files.index(newer)
    if old != new and len({re.sub(r"\d+", "", Path(name).stem) for name in (old, new)}) == 1:
        is_listed_later = natural_order(old) > natural_order(new)
    later = sum(time > older.snapshot.time for *_, time in after - before)
    if is_listed_later or later < FEWEST_NEW_VOTES:
        raise DissensusError(
            f"The order of {new} and {old} cannot be told. They export one project, and either "
            f"{old} is newer and votes were deleted, or it is older and votes were added. "
            "Name only the newest export."
        )
    newer.guesses.append(
        f"Votes that {old} lacks were read as added since: {len(after - before):,}. "
        f"If they were deleted instead, name only {old}."
    )


def _file_name(file: VoteFile) -> str:
    return Path(str(file.table.source)).name


def _content(item: ItemBuilder) -> Hashable:
    """Identify a task by its text, since JSON and CSV exports may give it different ids."""
    return item.id if is_blank(item.text) else comparable(item.text)


def _voters_by_task(file: VoteFile) -> set[Hashable]:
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

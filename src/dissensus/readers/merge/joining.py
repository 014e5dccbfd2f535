"""Joining the items of several files: by id where they share their ids, and else by text."""

import filecmp
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.inputs import Text, is_blank
from dissensus.errors import DissensusError
from dissensus.readers.columns.items import split_named
from dissensus.readers.tables import listed
from dissensus.readers.tables.formulas import bare, unguarded
from dissensus.readers.tools.label_studio import TOOL as LABEL_STUDIO
from dissensus.readers.votes.collector import (
    VOTED_AGAIN,
    Collector,
    ItemBuilder,
    another_text,
    comparable,
    differ,
)
from dissensus.readers.votes.labels import label_key

FEWEST_TELLING = 20  # votes after an item's first, or against the commonest label


@dataclass
class Joined:
    drafts: list[ItemBuilder]
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)


def join(files: list[Collector], may_name_annotators: bool) -> Joined:
    if len(files) == 1:
        return Joined(files[0].drafts)
    _check_fields(files)
    names = _short_names(files)
    joined = Joined([], [f"Read {len(files)} files: {listed(names)}."])
    if _split_by_file(files, names):
        joined.guesses.append(
            "Each file was read as the split in its name. "
            "To use a column, add data.columns.split=NAME"
        )
    if len(questions := sorted({file.question.name for file in files} - {""})) > 1:
        joined.guesses.append(
            f"The files' questions were read as one: {listed(questions)}. "
            "If they are not, name only the files of one, with data.path=[A,B]"
        )
    earlier = Earlier()
    same: dict[ItemBuilder, ItemBuilder] = {}  # a later file's item, and the item that it is
    for file in files:
        same |= earlier.match(file.drafts)
    joined.notes += _drop_repeated_exports(files, same)
    has_voters = sum(any(file.votes()) for file in files) > 1
    if same and has_voters and may_name_annotators and _each_is_one_person(files):
        people = _name_annotators(files, names)
        joined.guesses.append(
            f"The files do not tell annotators apart, so each was read as one: {listed(people)}. "
            "To name them in a column, add data.columns.annotator=NAME"
        )
    if by_text := sum(_id(draft) != _id(item) for draft, item in same.items()):
        joined.guesses.append(
            f"Items joined across files by their text, as their ids differ: {by_text:,}. "
            "If a column holds ids that the files share, add data.columns.id=NAME"
        )
    owners = {id(file.table): file for file in files}
    for draft, item in same.items():
        _merge(draft, item, owners)
    joined.drafts = [draft for file in files for draft in file.drafts if draft not in same]
    return joined


class Earlier:
    """The items of the files so far."""

    def __init__(self) -> None:
        self.by_id: dict[str, list[ItemBuilder]] = {}
        self.by_text: dict[Text, list[ItemBuilder]] = {}

    def match(self, drafts: list[ItemBuilder]) -> dict[ItemBuilder, ItemBuilder]:
        """The earlier item that each of one file's items is, if any. The others are added."""
        same: dict[ItemBuilder, ItemBuilder] = {}
        clashes: dict[ItemBuilder, ItemBuilder] = {}
        for draft in drafts:
            for item in self.by_id.get(_id(draft), ()):
                if not _in_two_splits(draft, item):
                    (clashes if differ(draft.text, item.text) else same).setdefault(draft, item)
        clashes = {draft: item for draft, item in clashes.items() if draft not in same}
        shares_ids = len(same) > len(clashes)
        for draft, item in clashes.items():
            if shares_ids and draft.origin == item.origin == "column":
                raise draft.table.error(
                    draft.number, another_text(draft.id, item.table.place(item.number))
                )
        unmatched = [draft for draft in drafts if draft not in same]
        if shares_ids:
            unmatched = [draft for draft in unmatched if draft.origin != "column"]
        taken = {item for draft, item in same.items() if draft.origin != "returned"}
        same |= self._by_text(unmatched, taken)
        for draft in drafts:
            if draft not in same:
                self.by_id.setdefault(_id(draft), []).append(draft)
                self.by_text.setdefault(comparable(draft.text), []).append(draft)
        return same

    def _by_text(
        self, drafts: list[ItemBuilder], taken: set[ItemBuilder]
    ) -> dict[ItemBuilder, ItemBuilder]:
        """Where a text comes several times in each file, its copies pair off in order."""
        free: dict[Text, deque[ItemBuilder]] = {}
        same = {}
        for draft in drafts:
            text = comparable(draft.text)
            if is_blank(text) or text not in self.by_text:
                continue
            if draft.origin == "returned":
                same[draft] = self.by_text[text][0]
                continue
            if text not in free:
                free[text] = deque(item for item in self.by_text[text] if item not in taken)
            if free[text] and not _are_apart(draft, free[text][0]):
                same[draft] = free[text].popleft()
        return same


def _id(draft: ItemBuilder) -> str:
    return bare(draft.id).strip()


def _drop_repeated_exports(
    files: list[Collector], same: dict[ItemBuilder, ItemBuilder]
) -> Iterator[str]:
    """Votes without names cannot replace each other, so a file that another repeats is dropped."""
    ballots = {
        file: Counter(
            (same.get(draft, draft), label_key(str(vote.label)))
            for draft in file.drafts
            for vote in draft.votes.values()
        )
        for file in files
        if _names_nobody([file])
    }
    marks = {
        file: Counter(
            (same.get(draft, draft), frozenset((s.start, s.end, s.label) for s in vote.spans))
            for draft in file.drafts
            for vote in draft.votes.values()
            if vote.spans is not None
        )
        for file in ballots
    }
    for file, own in list(ballots.items()):
        for other, theirs in ballots.items():
            if (
                other is not file
                and own <= theirs
                and marks[file] <= marks[other]
                and (_are_copies(file, other) or _is_telling(own))
            ):
                for draft in file.drafts:
                    for vote in draft.votes.values():
                        file.leave_out(vote.number, "another file has the same vote")
                    draft.votes.clear()
                del ballots[file]
                yield (
                    f"Every vote of {file.table.source} is in {other.table.source} too, so "
                    "they count once. If other people cast them, name those in a column."
                )
                break


def _are_copies(*files: Collector) -> bool:
    first, second = (file.table.source for file in files)
    are_files = isinstance(first, Path) and isinstance(second, Path)
    return are_files and filecmp.cmp(str(first), str(second), shallow=False)


def _is_telling(ballots: Counter[tuple[ItemBuilder, str]]) -> bool:
    """Whether other people could hardly have cast the same votes.

    Two careful annotators can agree on a few dozen items, above all on the commonest label.
    """
    labels = Counter(label for _, label in ballots.elements())
    further_votes = ballots.total() - len({item for item, _ in ballots})
    return further_votes + ballots.total() - max(labels.values()) >= FEWEST_TELLING


def _names_nobody(files: list[Collector]) -> bool:
    """Or only user 1, as each installation of Label Studio does."""
    annotators = {vote.annotator for file in files for vote in file.votes()}
    is_studio = all(file.tool == LABEL_STUDIO for file in files)
    return annotators == {NO_ANNOTATOR} or (is_studio and annotators == {"1"})


def _in_two_splits(draft: ItemBuilder, item: ItemBuilder) -> bool:
    return len({draft.split, item.split} - {""}) > 1


def _are_apart(draft: ItemBuilder, item: ItemBuilder) -> bool:
    """The user's own ids tell two copies of a text apart, if one person judged both."""
    both = (voter for voter in draft.votes if isinstance(voter, str) and voter in item.votes)
    return _in_two_splits(draft, item) or (draft.origin == item.origin == "column" and any(both))


def _merge(draft: ItemBuilder, item: ItemBuilder, owners: dict[int, Collector]) -> None:
    for vote in draft.votes.values():
        if earlier := item.cast(vote):
            owner = owners[id(earlier.table)]
            if earlier.label == item.votes[vote.annotator].label:
                owner.leave_out(earlier.number, "a later file has the same vote")
            else:
                owner.leave_out(earlier.number, VOTED_AGAIN)
                owner.voted_again.append((vote.annotator, item.id))
    if item.origin == "made" and draft.origin != "made":
        item.id, item.origin = draft.id, draft.origin
    if is_blank(item.text) or tuple(map(unguarded, item.text)) == draft.text:
        item.text = draft.text
    if unguarded(item.id) == draft.id:
        item.id = draft.id
    item.split, item.gold = item.split or draft.split, draft.gold or item.gold
    if draft.decision:
        item.decision, item.decided_by = draft.decision, draft.decided_by
    item.is_pending |= draft.is_pending
    item.also_asked += draft.also_asked
    if item.is_copy and not draft.is_copy:
        item.is_copy, item.task_data = False, draft.task_data or item.task_data
    item.task_data = item.task_data or draft.task_data
    item.groups += draft.groups
    item.extras += draft.extras


def _check_fields(files: list[Collector]) -> None:
    with_text = [file for file in files if file.columns.text]
    for file in with_text[1:]:
        first = with_text[0]
        if len(file.columns.text) != len(first.columns.text):
            raise DissensusError(
                f"The text is {listed(first.columns.text)} in {first.table.source}, but "
                f"{listed(file.columns.text)} in {file.table.source}. Read the same fields from "
                "both, with data.columns.text=[A,B]."
            )


def _short_names(files: list[Collector]) -> list[str]:
    """The least of each path that tells the files apart."""
    paths = [Path(str(file.table.source)) for file in files]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        if len(set(names)) == len(files):
            return names
    return [f"{path.name} {number}" for number, path in enumerate(paths, start=1)]


def _split_by_file(files: list[Collector], names: list[str]) -> bool:
    splits = list(map(split_named, names))
    has_column = any(file.columns.split for file in files)
    if has_column or not all(splits) or len(set(splits)) < 2:
        return False
    for file, split in zip(files, splits, strict=True):
        for draft in file.drafts:
            draft.split = split
    return True


def _each_is_one_person(files: list[Collector]) -> bool:
    """Files with no names; or from separate installations of Label Studio, each with user 1."""
    drafts = [draft for file in files for draft in file.drafts]
    if any(len(draft.votes) > 1 or draft.origin == "returned" for draft in drafts):
        return False
    return _names_nobody(files)


def _name_annotators(files: list[Collector], names: list[str]) -> list[str]:
    for file, name in zip(files, names, strict=True):
        for draft in file.drafts:
            if draft.votes:
                _, vote = draft.votes.popitem()
                vote.annotator = name
                draft.cast(vote)
    return [name for file, name in zip(files, names, strict=True) if any(file.votes())]

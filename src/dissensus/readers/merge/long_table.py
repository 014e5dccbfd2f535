"""Put all files' votes in one long table, and remove the rows that do not count."""

import filecmp
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.errors import Question, UnmatchedKey, unknown
from dissensus.progress import counted
from dissensus.readers.columns.roles import ANY_QUESTION, key, matches, named_question, plain
from dissensus.readers.tables import listed
from dissensus.readers.tools import label_studio, prodigy
from dissensus.readers.votes import vote_file
from dissensus.readers.votes.labels import Label, label_key, parts_of
from dissensus.readers.votes.vote_file import VOTED_AGAIN, ItemBuilder, Vote, VoteFile, normal_name

if TYPE_CHECKING:
    import pandas as pd
MOST_REPEATS = 1 / 3  # of one person's votes may repeat an item; more suggest several people
FEWEST_TELLING_VOTES = 20  # that show a file to be a copy of another

Answers = dict[ItemBuilder, dict[str, Label]]  # each item's, by model


class LongTable:
    """All files' votes, as a DataFrame with a column for each field of `Vote` and for the file."""

    def __init__(self, files: list[VoteFile]) -> None:
        import pandas as pd  # which predicting with an export does not need

        votes = [vote for file in files for vote in file.votes]
        columns = {
            field.name: np.fromiter(map(attrgetter(field.name), votes), object, len(votes))
            for field in fields(Vote)
        }
        columns["file"] = np.repeat(np.array(files), [len(file.votes) for file in files])
        self.files, self.votes = files, pd.DataFrame(columns, dtype=object)
        self.notes: list[str] = []
        self.guesses: list[str] = []

    def by_file(self) -> Iterator[tuple[VoteFile, "pd.DataFrame"]]:
        return iter(self.votes.groupby("file", sort=False))

    def leave_out(self, votes: "pd.DataFrame", reason: str) -> None:
        for file, row in zip(votes["file"], votes["row"], strict=True):
            file.leave_out(row, reason)
        self.votes = self.votes.drop(votes.index) if len(votes) else self.votes

    def replace(self, column: str, replacements: Mapping[object, object]) -> None:
        import pandas as pd

        if replacements:
            cells = [replacements.get(cell, cell) for cell in self.votes[column].to_numpy()]
            self.votes[column] = pd.Series(cells, self.votes.index, object)

    def drop_copied_files(self) -> None:
        """Drop an anonymous file whose votes are all in another, as names cannot deduplicate it."""
        ballots = {file: _ballots(own) for file, own in self.by_file() if _is_anonymous(own)}
        for file, own in list(ballots.items()):
            holders = (x for x in ballots if x is not file and own <= ballots[x])
            if other := next((x for x in holders if _is_copy(file, x, own)), None):
                self.leave_out(self.votes[self.votes["file"] == file], "another file has this vote")
                del ballots[file]
                self.notes.append(
                    f"Every vote of {file.table.source} is in {other.table.source} too, so they "
                    "count once. If other people cast them, name those in a column."
                )

    def name_annotators_by_file(self, names: Mapping[VoteFile, str]) -> None:
        """Read anonymous files that have one vote on most of their items as one person each."""
        files = dict(self.by_file())
        has_returned_tasks = any(file.returned_rows for file in self.files)
        if has_returned_tasks or not _is_anonymous(self.votes):
            return
        if all(own.duplicated("item").mean() <= MOST_REPEATS for own in files.values()):
            self.votes["annotator"] = self.votes["file"]
            self.replace("annotator", dict(names.items()))
            self.guesses.append(
                "The files do not tell annotators apart, so each was read as one: "
                f"{listed([names[file] for file in files])}. "
                "To name them in a column, add data.columns.annotator=NAME"
            )

    def deduplicate(self, called: Mapping[str, str]) -> None:
        """Keep each person's last vote on an item: by the tool's times, or else in file order."""
        self._drop_tasks_served_again()
        self._merge_tick_rows()
        key = ["item", "annotator"]
        repeated = self.votes[self.votes.duplicated(key, keep=False)]
        repeated = repeated[repeated["annotator"] != NO_ANNOTATOR]
        group = repeated.groupby(key, sort=False).ngroup()
        time = repeated["time"].astype(float).groupby(group).ffill()
        repeated = repeated.assign(group=group, time=time)
        repeated = repeated.sort_values("time", kind="stable", na_position="first")
        earlier = repeated[repeated.duplicated("group", keep="last")]
        last = repeated.drop(earlier.index).set_index("group").loc[earlier["group"]]
        same_label, same_file = (earlier[x].values == last[x].values for x in ("label", "file"))
        self.leave_out(earlier[same_label & ~same_file], "a later file has the same vote")
        self.leave_out(changed := earlier[~same_label | same_file], VOTED_AGAIN)
        pairs = sorted({(who, item.id) for item, who in changed[key].to_numpy()})
        if cases := [f"{called.get(who, who)} on item {id_}" for who, id_ in pairs]:
            note = f"Voted twice, and only the last vote counts: annotator {listed(cases, 5)}."
            self.notes.append(note)

    def _drop_tasks_served_again(self) -> None:
        """Keep the last answer to a task that Prodigy served twice to its one unnamed user."""
        for file in (file for file in self.files if file.tool == prodigy.TOOL):
            own = self.votes[self.votes["file"] == file]
            repeats = own.duplicated("item", keep="last")
            never_differ = repeats.sum() == own.duplicated(["item", "label"]).sum()
            if _is_anonymous(own) and (repeats.mean() <= MOST_REPEATS or never_differ):
                self.leave_out(own[repeats], VOTED_AGAIN)

    def _merge_tick_rows(self) -> None:
        """Combine an annotator's rows on an item into one multilabel vote."""
        for file in (file for file in self.files if file.rows_are_ticks):
            own = self.votes[(self.votes["file"] == file) & (self.votes["annotator"] != "")]
            group = own.groupby(["item", "annotator"], sort=False).ngroup()
            self.votes.loc[own.index, "label"] = group.map(own["label"].groupby(group).agg(_union))
            self.votes = self.votes.drop(own.index[group.duplicated(keep="last")])


def _union(labels: "pd.Series[Label]") -> Label:
    ticks = sorted({part for label in labels for part in parts_of(label)})
    return tuple(ticks) if ticks[1:] else ticks[0]


def _is_anonymous(votes: "pd.DataFrame") -> bool:
    """Return whether votes name nobody, or only the user 1 of each Label Studio installation."""
    annotators = set(votes["annotator"].unique())
    is_label_studio = all(file.tool == label_studio.TOOL for file in votes["file"].unique())
    return annotators == {NO_ANNOTATOR} or (is_label_studio and annotators == {"1"})


def _ballots(votes: "pd.DataFrame") -> Counter[tuple[object, ...]]:
    return Counter(
        (item, label_key(str(label)), frozenset(span[:3] for span in spans or ()))
        for item, label, spans in votes[["item", "label", "spans"]].to_numpy()
    )


def _is_copy(file: VoteFile, other: VoteFile, shared: Counter[tuple[object, ...]]) -> bool:
    """Return whether two files are identical, or share more votes than two people would.

    Two careful annotators can agree on dozens of items, above all on the commonest label. So only
    an item's further votes, and votes for other labels, are evidence.
    """
    items, labels, _ = map(Counter, zip(*shared.elements(), strict=True))
    if 2 * shared.total() - len(items) - max(labels.values()) >= FEWEST_TELLING_VOTES:
        return True
    first, second = file.table.source, other.table.source
    are_files = all(isinstance(path, Path) and path.is_file() for path in (first, second))
    return are_files and filecmp.cmp(str(first), str(second), shallow=False)


def keep_one_question(table: LongTable, wanted: str | None) -> None:
    """Leave out the files that answer another question than `wanted`, or ask which is wanted.

    The tasks that we sent out are exempt, since their project may call the question anything.
    """
    asked = {
        file: file.question.name
        for file in table.files
        if file.question.name and any(vote.row not in file.returned_rows for vote in file.votes)
    }
    names = list({plain(name.partition(".")[0]): name for name in asked.values()}.values())
    if len(names) < 2 or wanted == ANY_QUESTION:
        return
    votes = table.votes.assign(question=table.votes["file"].map(asked))
    if wanted:
        others = [name for name in asked.values() if not named_question(wanted, [name])]
        table.leave_out(votes[votes["question"].isin(others)], vote_file.OTHER_QUESTION)
        return
    answers = votes.dropna(subset="question").drop_duplicates(["item", "annotator", "question"])
    one_person_answers_both = answers.duplicated(["item", "annotator"]).any()
    share_labels = answers.drop_duplicates(["label", "question"]).duplicated("label").any()
    sizes = votes["question"].value_counts()
    lines = [(f"Read only {x}. {counted(sizes.get(x, 0), 'votes')}", x) for x in names[:4]]
    place = 0 if share_labels and not one_person_answers_both else len(lines)
    lines.insert(place, ("They are one question under several names", ANY_QUESTION))
    raise Question(
        f"The files ask different questions: {listed(names)}.",
        {words: [key("question", name)] for words, name in lines},
    )


def take_answers(table: LongTable, patterns: Sequence[str], called: Mapping[str, str]) -> Answers:
    """Remove and return the models' answers. A pattern may also match what someone is `called`."""
    everyone, machines = set(table.votes["annotator"].unique()) - {NO_ANNOTATOR}, set[str]()
    for pattern in map(normal_name, patterns):
        found = {x for x in everyone if any(matches(y, [pattern]) for y in (x, called.get(x, x)))}
        if not found:
            message = f"data.machines: {unknown('annotator', pattern, everyone)}"
            raise UnmatchedKey(message, "machines", pattern)
        machines |= found
    answers: Answers = {}
    if machines:
        theirs = table.votes[table.votes["annotator"].isin(machines)].sort_values("annotator")
        table.votes = table.votes.drop(theirs.index)
        for item, machine, label in theirs[["item", "annotator", "label"]].to_numpy():
            answers.setdefault(item, {})[machine] = label
    return answers

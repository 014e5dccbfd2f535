"""Separate the answers of models from the votes of people."""

from collections.abc import Mapping, Sequence

from dissensus.data.annotations import NO_ANNOTATOR, Annotations
from dissensus.errors import DissensusError, UnmatchedKey, unknown
from dissensus.readers.columns.roles import matches
from dissensus.readers.merge.long_table import LongTable
from dissensus.readers.votes.labels import Label
from dissensus.readers.votes.vote_file import ItemBuilder, normal_name

Answers = dict[ItemBuilder, dict[str, Label]]  # each item's, by model


class OnlyMachinesError(DissensusError):
    """Raised if only models have answered. `review` then chooses items for people to label."""

    def __init__(self, annotations: Annotations) -> None:
        super().__init__(
            "data.machines names every annotator, so there is no vote by a person. "
            "`dissensus review` lists the items on which to get some."
        )
        self.annotations = annotations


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

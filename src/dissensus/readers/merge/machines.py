"""Taking the answers of models out of the votes."""

import re
from collections.abc import Mapping, Sequence

from dissensus.data.annotations import NO_ANNOTATOR, Annotations
from dissensus.errors import DissensusError, UnmatchedKey, unknown
from dissensus.readers.votes.collector import ItemBuilder
from dissensus.readers.votes.labels import Label

Answers = dict[ItemBuilder, dict[str, Label]]  # each item's, by model


class OnlyMachinesError(DissensusError):
    """Only `review` can go on from here, by choosing the items for people."""

    def __init__(self, annotations: Annotations) -> None:
        super().__init__(
            "data.machines names every annotator, so there is no vote by a person. "
            "`dissensus review` lists the items on which to get some."
        )
        self.annotations = annotations


def matches(name: str, patterns: Sequence[str]) -> bool:
    """In a pattern, only `*` is special."""
    return any(
        re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name) for pattern in patterns
    )


def take_answers(
    drafts: list[ItemBuilder], patterns: Sequence[str], called: Mapping[str, str]
) -> Answers:
    """A pattern may match an annotator, or what they are `called`."""
    if not patterns:
        return {}
    everyone = {vote.annotator for draft in drafts for vote in draft.votes.values()}
    everyone -= {NO_ANNOTATOR}
    machines: set[str] = set()
    for pattern in patterns:
        found = {
            name
            for name in everyone
            if matches(name, [pattern]) or matches(called.get(name, name), [pattern])
        }
        if not found:
            message = f"data.machines: {unknown('annotator', pattern, everyone)}"
            raise UnmatchedKey(message, "machines", pattern)
        machines |= found
    return {
        draft: {name: draft.votes.pop(name).label for name in sorted(machines & draft.votes.keys())}
        for draft in drafts
    }

"""Choose the items that get the next votes, and who casts them."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dissensus.annotation.assessment import Assessment
from dissensus.annotation.assignment import Member, assign
from dissensus.data.annotations import Annotations
from dissensus.errors import DissensusError


@dataclass(frozen=True)
class Orders:
    items: np.ndarray  # their positions, best first
    wanted: int  # how many there would be, if the team could take them all
    team: list[str] = field(default_factory=list)
    assigned_to: list[str] = field(default_factory=list)  # for each item, if there is a team
    passed_over: list[str] = field(default_factory=list)  # members whose votes are set aside


def team_of(annotations: Annotations, given: Sequence[str]) -> list[str]:
    """Match the given names to the annotators in the votes. An unmatched name is a newcomer's."""
    known = [*(each.name for each in annotations.annotators), *annotations.capacities]
    known += [*annotations.names, *annotations.machines]
    by_name = {annotations.called(name): name for name in known} | {name: name for name in known}
    by_key = {_matching_key(name): annotator for name, annotator in by_name.items()}
    team = [by_name.get(name) or by_key.get(_matching_key(name)) or name for name in given]
    for name in set(team) & set(annotations.machines):
        raise DissensusError(f"{name} is in data.machines, and --team is for people. Leave it out.")
    return list(dict.fromkeys(team))


def _matching_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def order(assessment: Assessment, budget: int | None, team: Sequence[str] = ()) -> Orders:
    """Order the next votes: `budget` of them, or all worth buying. `team` is from `team_of`."""
    queue = assessment.queue(everything=budget is not None)
    wanted = len(queue[:budget])
    if not team:
        return Orders(queue[:wanted], wanted)
    annotations, people = assessment.counted, assessment.annotators
    voter = {
        each.name: int(original)
        for each, original in zip(annotations.annotators, assessment.original, strict=True)
    }
    usual_skill = np.median(people.skill.value) if voter else 0
    passed_over = [name for name in team if name in voter and people.set_aside[voter[name]]]
    members = [
        Member(
            name,
            people.skill.value[voter[name]] if name in voter else usual_skill,
            annotations.capacities.get(name),
        )
        for name in team
        if name not in passed_over
    ]

    def seen() -> Iterator[tuple[int, set[str]]]:
        by_item = assessment.posteriors[0].question.by_item
        for item in queue.tolist():
            votes = by_item.indices[by_item.indptr[item] : by_item.indptr[item + 1]]
            voters = set(annotations.annotator[votes].tolist())
            voted = {name for name in team if voter.get(name) in voters}
            yield item, voted.union(annotations.items[item].also_asked)

    owners = assign(seen(), members, wanted)
    team, assigned_to, passed_over = (
        list(map(annotations.called, names)) for names in (team, owners.values(), passed_over)
    )
    return Orders(np.array(list(owners), dtype=int), wanted, team, assigned_to, passed_over)

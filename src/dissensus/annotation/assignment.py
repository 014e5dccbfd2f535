"""Assign the next votes to a team: a bipartite matching with capacities.

Items are taken in order of priority. Each goes to the most skilled person who has not seen it and
still has room. If all of those are full, earlier items are reassigned along an augmenting path,
so an item is skipped only if it cannot be placed together with the better ones.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import ceil

import numpy as np

from dissensus.annotation.assessment import Assessment
from dissensus.data.annotations import Annotations
from dissensus.errors import DissensusError

MAX_SHARES = 1.5  # times an even share: the soft limit of someone without a capacity


def team_of(annotations: Annotations, given: str | Sequence[str]) -> list[str]:
    """Match the given names to the annotators in the votes. An unmatched name is a newcomer's."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold()

    parts = given.split(",") if isinstance(given, str) else given
    if not (names := [name for part in parts if (name := str(part).strip())]):
        raise DissensusError("The team is empty. Name its people, as in --team Ines,Bo.")
    known = [*(each.name for each in annotations.annotators), *annotations.capacities]
    known += [*annotations.names, *annotations.machines]
    by_name = {annotations.called(name): name for name in known} | {name: name for name in known}
    by_key = {key(name): annotator for name, annotator in by_name.items()}
    team = [by_name.get(name) or by_key.get(key(name)) or name for name in names]
    for name in set(team) & set(annotations.machines):
        raise DissensusError(f"{name} is in data.machines, and --team is for people. Leave it out.")
    return list(dict.fromkeys(team))


def assign_to_team(
    assessment: Assessment, queue: np.ndarray, team: Sequence[str], wanted: int
) -> tuple[dict[int, str], list[str]]:
    """Return the assignee of each placed item, and the members whose votes are set aside."""
    annotations, people = assessment.counted, assessment.annotators
    names = (each.name for each in annotations.annotators)
    voter = dict(zip(names, assessment.original.tolist(), strict=True))
    set_aside = [name for name in team if name in voter and people["set_aside"][voter[name]]]
    usual = people["skill"].median() if voter else 0  # the assumed skill of a newcomer
    by_skill = sorted(team, key=lambda x: -(people["skill"][voter[x]] if x in voter else usual))
    capacities = {x: annotations.capacities.get(x) for x in by_skill if x not in set_aside}
    by_item = assessment.questions[0].by_item

    def seen_by(item: int) -> set[str]:
        votes = by_item.indices[by_item.indptr[item] : by_item.indptr[item + 1]]
        voters = set(annotations.annotator[votes].tolist())
        voted = {name for name in team if voter.get(name) in voters}
        return voted.union(annotations.items[item].also_asked)

    return assign(((x, seen_by(x)) for x in queue.tolist()), capacities, wanted), set_aside


def assign(
    queue: Iterable[tuple[int, Collection[str]]], capacities: dict[str, int | None], wanted: int
) -> dict[int, str]:
    """Return the assignee of up to `wanted` items. `queue` has each item, and who has seen it.

    `capacities` lists the team, with the most skilled first.
    """
    share = ceil(MAX_SHARES * wanted / max(len(capacities), 1))
    limit = {name: wanted if most is None else most for name, most in capacities.items()}
    soft_limit = {name: share if most is None else most for name, most in capacities.items()}
    owner: dict[int, str] = {}
    load: Counter[str] = Counter()
    # movable[a][b] has the items that a holds and b may take, with all who may take each.
    movable: dict[str, dict[str, dict[int, list[str]]]] = {x: defaultdict(dict) for x in limit}

    def give(item: int, holder: str, eligible: list[str]) -> None:
        owner[item] = holder
        for name in eligible:
            movable[holder][name][item] = eligible

    for item, seen_by in queue:
        if len(owner) == min(wanted, sum(limit.values())):
            break
        eligible = [name for name in limit if name not in seen_by]
        eligible.sort(key=lambda name: load[name] >= soft_limit[name])
        # Search breadth-first for someone with room. `giver` records the path to each person.
        reached, giver = list(eligible), dict.fromkeys(eligible, "")
        for taker in reached:
            if load[taker] < limit[taker]:
                load[taker] += 1
                while source := giver[taker]:
                    moved, others = next(reversed(movable[source][taker].items()))
                    for name in others:
                        del movable[source][name][moved]
                    give(moved, taker, others)
                    taker = source
                give(item, taker, eligible)
                break
            further = [x for x, items in movable[taker].items() if items and x not in giver]
            reached += further
            giver |= dict.fromkeys(further, taker)
    return owner

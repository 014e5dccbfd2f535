"""Assign items to annotators: a bipartite matching with capacities.

Items are taken in order of priority. Each goes to the most skilled person who has not seen it and
still has room. If all of those are full, earlier items are reassigned along an augmenting path,
so an item is skipped only if it cannot be placed together with the better ones.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import ceil

MAX_SHARES = 1.5  # times an even share: the soft limit of someone without a capacity


@dataclass(frozen=True)
class Member:
    name: str
    skill: float
    capacity: int | None


def assign(
    queue: Iterable[tuple[int, Collection[str]]], team: Sequence[Member], wanted: int
) -> dict[int, str]:
    """Return the assignee of up to `wanted` items. `queue` has each item, and who has seen it."""
    team = sorted(team, key=lambda member: -member.skill)
    limit = {each.name: wanted if each.capacity is None else each.capacity for each in team}
    share = ceil(MAX_SHARES * wanted / max(len(team), 1))
    soft_limit = {each.name: share if each.capacity is None else each.capacity for each in team}
    matching = _Matching(limit)
    most = min(wanted, sum(limit.values()))
    for item, seen_by in queue:
        if len(matching.owner) == most:
            break
        free = [name for name in limit if name not in seen_by]
        matching.place(item, sorted(free, key=lambda name: matching.load[name] >= soft_limit[name]))
    return matching.owner


class _Matching:
    def __init__(self, limit: dict[str, int]) -> None:
        self.limit, self.load = limit, dict.fromkeys(limit, 0)
        self.owner: dict[int, str] = {}
        self._free: dict[int, list[str]] = {}  # who may take each item
        # By holder, and then by who else may take them: items, the least valuable last.
        self._movable: dict[str, dict[str, dict[int, None]]] = {name: {} for name in limit}

    def place(self, item: int, free: list[str]) -> None:
        """Give the item to the first of `free` who has room, or use an augmenting path."""
        giver: dict[str, str | None] = dict.fromkeys(free)
        reached = deque(free)
        while reached and self.load[reached[0]] >= self.limit[reached[0]]:
            full = reached.popleft()
            for name, items in self._movable[full].items():
                if items and name not in giver:
                    giver[name] = full
                    reached.append(name)
        if not reached:
            return
        taker = reached[0]
        self.load[taker] += 1
        while (source := giver[taker]) is not None:
            moved = next(reversed(self._movable[source][taker]))
            for name in self._free[moved]:
                del self._movable[source][name][moved]
            self._give(moved, taker)
            taker = source
        self._free[item] = free
        self._give(item, taker)

    def _give(self, item: int, holder: str) -> None:
        self.owner[item] = holder
        for name in self._free[item]:
            self._movable[holder].setdefault(name, {})[item] = None

"""Who gets which item.

Items are taken in the order of their priority. Each goes to the most skilled person who has not
seen it and still has room. If all of those are full, earlier items change hands to make room, so
an item is passed over only if it cannot be placed beside the better ones.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import ceil

MOST_SHARES = 1.5  # of an even share: what someone without a capacity gets while others have room


@dataclass(frozen=True)
class Member:
    name: str
    skill: float
    capacity: int | None


def assign(
    queue: Iterable[tuple[int, Collection[str]]], team: Sequence[Member], wanted: int
) -> dict[int, str]:
    """Up to `wanted` items, each with a name. `queue` has each item, and who has seen it."""
    team = sorted(team, key=lambda member: -member.skill)
    limit = {each.name: wanted if each.capacity is None else each.capacity for each in team}
    share = ceil(MOST_SHARES * wanted / max(len(team), 1))
    usual = {each.name: share if each.capacity is None else each.capacity for each in team}
    desks = _Desks(limit)
    most = min(wanted, sum(limit.values()))
    for item, seen_by in queue:
        if len(desks.owner) == most:
            break
        free = [name for name in limit if name not in seen_by]
        desks.place(item, sorted(free, key=lambda name: desks.load[name] >= usual[name]))
    return desks.owner


class _Desks:
    def __init__(self, limit: dict[str, int]) -> None:
        self.limit, self.load = limit, dict.fromkeys(limit, 0)
        self.owner: dict[int, str] = {}
        self._free: dict[int, list[str]] = {}  # who may take each item
        # By holder, and then by who else may take them: items, the least valuable last.
        self._movable: dict[str, dict[str, dict[int, None]]] = {name: {} for name in limit}

    def place(self, item: int, free: list[str]) -> None:
        """With the first of those people who has room, or by the shortest chain of hand-overs."""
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

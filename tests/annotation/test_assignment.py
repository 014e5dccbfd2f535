"""Who gets which item, against a search of every way to share them out."""

from collections import Counter
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from dissensus.annotation.assignment import assign

NAMES = "abc"


@given(
    st.lists(st.sets(st.sampled_from(NAMES)), max_size=5),
    st.tuples(*[st.integers(0, 2)] * 3),
    st.integers(0, 5),
)
def test_the_best_items_that_fit_are_placed_with_someone_new_to_them(seen, capacities, wanted):
    team = dict(zip(NAMES, capacities, strict=True))

    def fits(owners):
        loads = Counter(owners.values())
        is_new = all(name not in seen[item] for item, name in owners.items())
        return is_new and len(owners) <= wanted and all(loads[x] <= team[x] for x in team)

    ways = product([*NAMES, None], repeat=len(seen))
    options = ({item: name for item, name in enumerate(way) if name} for way in ways)
    best = max(filter(fits, options), key=lambda owners: sum(0.5**item for item in owners))
    owners = assign(enumerate(seen), team, wanted)
    assert fits(owners)
    assert list(owners) == list(best)


def test_the_most_skilled_get_the_best_items_but_without_a_capacity_not_all():
    team = dict.fromkeys(["best", "fair", "poor"])
    owners = assign(((item, ()) for item in range(6)), team, 6)
    assert list(owners.values()) == ["best"] * 3 + ["fair"] * 3

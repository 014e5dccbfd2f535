from dissensus.data.annotations import Annotations, Item
from dissensus.tasks.scoring import agreement

ITEMS = [Item(name, name, ("a text",)) for name in "xy"]


def test_pairwise_agreement_on_paper():
    rows = [(0, "p", "a"), (0, "q", "a"), (0, "r", "b"), (1, "p", "b"), (1, "r", "b")]
    votes = Annotations.of(ITEMS, rows)
    assert agreement.agreement_with_others(votes) == [2 / 3, 1 / 2, 1 / 3]
    assert agreement.disagreeing_pairs(votes).tolist() == [2 / 3, 0]


def test_items_without_votes_have_no_agreement():
    votes = Annotations.of(ITEMS, [])
    assert agreement.nominal_alpha(votes) is None
    assert agreement.agreement_with_others(votes) == []
    assert agreement.disagreeing_pairs(votes).tolist() == [0, 0]

"""The alternative annotator test (Calderon, Reichart and Dror, ACL 2025).

Each person is left out in turn. On each of their items, they and the model are scored against the
other people: by the share that agree or, for ratings, by minus the root mean squared difference.
A tie is a win for both. The model could replace the person if a one-sided t-test finds that

    mean(the person wins − the model wins) < ε

after Benjamini and Yekutieli's correction for the number of people.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

MIN_ITEMS = 30  # for each person, with someone else's vote and the model's answer
FALSE_DISCOVERIES = 0.05
PASSING_RATE = 0.5


@dataclass(frozen=True)
class Votes:
    """The people's votes, as parallel arrays."""

    item: np.ndarray
    person: np.ndarray  # −1 if anonymous
    answer: np.ndarray  # a number for each different answer or, for ratings, its value
    are_ratings: bool


@dataclass(frozen=True)
class AltTest:
    winning_rate: float  # the share of the tested people whom the model could replace
    advantage: float  # its share of wins, averaged over them
    replaceable: np.ndarray  # those whom it could replace
    tested: int

    @property
    def passes(self) -> bool:
        return self.winning_rate >= PASSING_RATE


def alt_test(
    votes: Votes, answers: np.ndarray, answered: np.ndarray, epsilon: float
) -> AltTest | None:
    """Test a model's `answers`, one for each item. Return None if nobody has enough items."""
    usable = answered[votes.item] & (np.bincount(votes.item)[votes.item] > 1) & (votes.person >= 0)
    own, models = _scores(votes, votes.answer), _scores(votes, answers[votes.item])
    model_wins = (models >= own - 1e-9)[usable]
    lead = ~(models > own + 1e-9)[usable] - model_wins.astype(float)
    person = votes.person[usable]
    sizes = np.bincount(person)
    tested = np.flatnonzero(sizes >= MIN_ITEMS)
    if not len(tested):
        return None

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(person, values)[tested] / sizes[tested]

    freedom = sizes[tested] - 1
    error = np.sqrt((mean(lead**2) - mean(lead) ** 2).clip(min=1e-18) / freedom)
    p_values = stdtr(freedom, (mean(lead) - epsilon) / error)
    wins = false_discovery_control(p_values, method="by") <= FALSE_DISCOVERIES
    return AltTest(float(wins.mean()), float(mean(model_wins).mean()), tested[wins], len(tested))


def votes_needed(votes: Votes, answered: np.ndarray) -> int:
    """Return how many more votes would give the two most active annotators enough items."""
    sizes = np.bincount(votes.item, minlength=len(answered)) * answered
    company, named = sizes[votes.item], votes.person >= 0
    shared, alone = (
        np.bincount(votes.person[named & mask], minlength=votes.person.max(initial=0) + 2)
        for mask in (company > 1, company == 1)
    )
    pair = np.lexsort((-alone, -shared))[:2]
    lacking = (MIN_ITEMS - shared[pair]).clip(min=0)
    # A vote on an item that only the other has seen counts for both.
    for_both = min(alone[pair].sum(), lacking.max())
    lacking = (lacking - for_both).clip(min=0)
    others_items = (sizes > 0).sum() - shared[pair] - alone[pair].sum()
    on_new_items = (lacking - others_items).clip(min=0).max()
    return int(for_both + 2 * on_new_items + (lacking - on_new_items).clip(min=0).sum())


def _scores(votes: Votes, given: np.ndarray) -> np.ndarray:
    """Score each `given` answer against the other votes on the same item.

    The score is the number that agree or, for ratings, minus the squared error up to a constant.
    """

    def of_others(values: np.ndarray) -> np.ndarray:
        return np.bincount(votes.item, values)[votes.item] - values

    if votes.are_ratings:
        return given * (2 * of_others(votes.answer) - given * of_others(np.ones(len(given))))
    width = max(votes.answer.max(initial=0), np.nanmax(given, initial=0)) + 1
    cast, asked = np.sort(votes.item * width + votes.answer), votes.item * width + given
    agreeing = cast.searchsorted(asked, side="right") - cast.searchsorted(asked)
    return agreeing - (given == votes.answer)

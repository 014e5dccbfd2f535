"""The alternative annotator test (Calderon, Reichart and Dror, ACL 2025).

Each person is left out in turn. On each of their items, they and the model are scored against the
other people: by the share that agree or, for ratings, by minus the root mean squared difference.
A tie is a win for both. The model could replace the person if a one-sided t-test finds that

    mean(the person wins − the model wins) < ε

after Benjamini and Yekutieli's correction for the number of people.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import false_discovery_control

MIN_ITEMS = 30  # for each person, with someone else's vote and the model's answer
FALSE_DISCOVERIES = 0.05
PASSING_RATE = 0.5


class Votes(NamedTuple):
    """The people's votes, as parallel arrays."""

    item: np.ndarray
    person: np.ndarray  # −1 if anonymous
    answer: np.ndarray  # a number for each different answer or, for ratings, its value
    are_ratings: bool


def alt_test(
    votes: Votes, answers: np.ndarray, answered: np.ndarray, epsilon: float
) -> dict[str, Any]:
    """Return a model's winning rate, its advantage, and the number of people who were tested."""
    usable = answered[votes.item] & (np.bincount(votes.item)[votes.item] > 1) & (votes.person >= 0)
    own, models = _scores(votes, votes.answer), _scores(votes, answers[votes.item])
    model_wins, person_wins = 1.0 * (models >= own - 1e-9), ~(models > own + 1e-9)
    wins = pd.DataFrame({"model": model_wins, "lead": person_wins - model_wins})
    by_person = wins[usable].groupby(votes.person[usable])
    sizes, errors = by_person.size(), by_person["lead"].sem().clip(lower=1e-10)
    means = by_person.mean()[sizes >= MIN_ITEMS]
    if means.empty:
        return {"winning_rate": np.nan, "advantage": np.nan, "passes": None, "tested": 0}
    t = (means["lead"] - epsilon) / errors[means.index]
    p_values = false_discovery_control(stdtr(sizes[means.index] - 1, t), method="by")
    rate = float(np.mean(p_values <= FALSE_DISCOVERIES))
    result = {"winning_rate": rate, "advantage": means["model"].mean()}
    return result | {"passes": rate >= PASSING_RATE, "tested": len(means)}


def votes_needed(votes: Votes, answered: np.ndarray) -> int:
    """Return how many more votes would give the two most active annotators enough items."""
    sizes = np.bincount(votes.item, minlength=len(answered)) * answered
    voters, people = sizes[votes.item] * (votes.person >= 0), votes.person.max(initial=0) + 2
    shared = np.bincount(votes.person[voters > 1], minlength=people)
    alone = np.bincount(votes.person[voters == 1], minlength=people)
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
    if votes.are_ratings:
        others = np.bincount(votes.item, votes.answer)[votes.item] - votes.answer
        return given * (2 * others - given * (np.bincount(votes.item)[votes.item] - 1))
    width = max(votes.answer.max(initial=0), np.nanmax(given, initial=0)) + 1
    cast, asked = np.sort(votes.item * width + votes.answer), votes.item * width + given
    agreeing = cast.searchsorted(asked, side="right") - cast.searchsorted(asked)
    return agreeing - (given == votes.answer)

"""Compare each model's answers, and the best constant answer, with the people's votes.

The alternative annotator test (Calderon, Reichart and Dror, ACL 2025) leaves out each person in
turn. On each of their items, they and the model are scored against the other people: by the share
that agree or, for ratings, by minus the root mean squared difference. A tie is a win for both. The
model could replace the person if a one-sided t-test finds that

    mean(the person wins − the model wins) < ε

after Benjamini and Yekutieli's correction for the number of people.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from dissensus.annotation.inference.choices import coded, coded_votes, is_named, label_names
from dissensus.data.annotations import Annotations
from dissensus.progress import counted
from dissensus.readers.tables import as_number, listed

MIN_ITEMS = 30  # for each person, with someone else's vote and the model's answer
FALSE_DISCOVERIES = 0.05
PASSING_RATE = 0.5
MAX_CONSTANTS = 20  # only this many of the most common answers are tried as constants
MAX_ANSWERS = 12  # the rows of `by_answer`
DIFFER, NONE = "(they differ)", "(no answer)"
UNPROVEN = "No model has shown that it can replace a person"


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


class MachineReport:
    """The test results and error rates of each model, and of the best constant answer."""

    def __init__(self, annotations: Annotations, epsilon: float) -> None:
        self.annotations, self.epsilon, items = annotations, epsilon, annotations.items
        self._cast = coded_votes(annotations)
        kinds, kind, times = np.unique(self._cast, axis=0, return_inverse=True, return_counts=True)
        self._kind_ids = {tuple(own): number for number, own in enumerate(kinds.tolist())}
        person = np.where(is_named(annotations)[annotations.annotator], annotations.annotator, -1)
        numbers = self._numbers(label_names(annotations, kinds))[kind.ravel()]
        self._votes = Votes(annotations.item, person, numbers, annotations.scale.name == "ordinal")

        answers = {x: [item.machine_answers.get(x) for item in items] for x in annotations.machines}
        rows = (self._row(annotations.called(name), own) for name, own in answers.items())
        self.models = sorted(rows, key=_merit, reverse=True)  # rows of machines.csv, best first
        commonest = label_names(annotations, kinds[np.argsort(-times)[:MAX_CONSTANTS]])
        constants = {
            answer: self._row("(constant)", [answer if x.machine_answers else None for x in items])
            for answer in commonest or annotations.scale.labels[:1]
        }
        self.constant_answer, self.constant = max(constants.items(), key=lambda x: _merit(x[1]))

    def people(self) -> dict[str, Any]:
        """Return a row for comparison, with the agreement and the errors of a second person."""
        counts, sizes = self.annotations.counts, self.annotations.sizes[:, None]
        others, votes = np.maximum(sizes - 1, 1), self._votes
        ballots, times = np.unique(np.c_[votes.item, votes.answer], axis=0, return_counts=True)
        agreeing = times * (times - 1) / others[ballots[:, 0].astype(int), 0]
        row = {"agreement": float(_ratio(agreeing.sum(), sizes[sizes > 1].sum()))}
        return row | self._errors(counts * (sizes - counts) / others, counts * (sizes > 1))

    def by_answer(self, needs_people: pd.Series) -> list[dict[str, Any]]:
        """Group the items by the models' answer, and count the people's votes that match it.

        Where the models differ, a vote is compared with their most common answer.
        """
        annotations = self.annotations
        tallies = [Counter(item.machine_answers.values()) for item in annotations.items]
        commonest = coded(annotations, [max(x, key=x.__getitem__, default=None) for x in tallies])
        matches = (commonest[annotations.item] == self._cast).all(axis=1)
        items = pd.DataFrame({"needed": needs_people, "items": 1})
        items["votes"] = annotations.sizes * np.array(list(map(bool, tallies)))
        items["same"] = np.bincount(annotations.item, matches, len(items))
        items["answer"] = [DIFFER if len(x) > 1 else next(iter(x), NONE) for x in tallies]
        totals = items.groupby("answer", as_index=False).sum()
        return list(totals.nlargest(MAX_ANSWERS, "items").to_dict("records"))

    def verdict(self) -> str:
        """Say in a sentence or two whether a model can replace a person."""
        best, *others = self.models
        if not best["tested"] and len(self._cast) and self.annotations.is_anonymous:
            return "The people's votes have no names, so no model can be tested against a person."
        if not best["tested"]:
            needed = counted(min(row["votes_needed"] for row in self.models), "more_votes")
            return (
                f"It is too early to say whether a model can replace a person. That takes {needed} "
                f"by people, so that two of them each have {MIN_ITEMS} items with a second vote."
            )
        name, always = best["annotator"], f'always answering "{self.constant_answer}"'
        share = f"{round(best['winning_rate'] * best['tested'])} of the {best['tested']} tested"
        if not best["passes"]:
            return f"{UNPROVEN}: {name} is as good as {share}, and a pass takes half."
        if _merit(self.constant) >= _merit(best):
            return f"{UNPROVEN}: {always} does as well as {name}."
        sentence = f"{name} can replace one of your people: it is as good as {share}."
        if passing := [row["annotator"] for row in others if row["passes"]]:
            sentence += f" Also passing: {listed(passing)}."
        if self.constant["passes"]:
            sentence += f" But {always} passes too, so a pass says little here."
        return sentence

    def _row(self, name: str, given: list[str | None]) -> dict[str, Any]:
        annotations, answered = self.annotations, np.array([x is not None for x in given])
        row = {"annotator": name, "votes": int(answered.sum())}
        row |= alt_test(self._votes, self._numbers(given), answered, self.epsilon)
        compared = answered[annotations.item]
        theirs, models = self._cast[compared], coded(annotations, given)[annotations.item[compared]]
        row["agreement"] = float(_ratio((theirs == models).all(axis=1).sum(), compared.sum()))
        row["votes_needed"] = 0 if row["tested"] else votes_needed(self._votes, answered)
        scale = annotations.scale
        ticked = 1 if scale.name == "multilabel" else np.arange(len(scale.labels))
        return row | self._errors((theirs == ticked) & (models != ticked), theirs == ticked)

    def _errors(self, missed: np.ndarray, given: np.ndarray) -> dict[str, float]:
        names = (f"errors_{label}" for label in self.annotations.scale.labels)
        return dict(zip(names, _ratio(missed.sum(axis=0), given.sum(axis=0)).tolist(), strict=True))

    def _numbers(self, answers: Sequence[str | None]) -> np.ndarray:
        """Encode each answer as its rating, its rank or an id. An unknown answer becomes NaN."""
        scale, codes = self.annotations.scale, coded(self.annotations, answers)
        if scale.name != "ordinal":
            return np.array([self._kind_ids.get(tuple(x), np.nan) for x in codes.tolist()], float)
        if None in map(as_number, scale.labels):
            return np.where(codes[:, 0] < 0, np.nan, codes[:, 0])
        return np.array(list(map(cache(as_number), answers)), dtype=float)


def _merit(row: dict[str, Any]) -> tuple[float, float]:
    """Return the key that ranks models: by the test's result or, without one, by agreement."""
    by_test = row["winning_rate"], row["advantage"]
    return by_test if row["tested"] else (-1, np.nan_to_num(row["agreement"]))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)

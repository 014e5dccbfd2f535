"""Flag careless annotators.

An annotator is flagged when their votes are likelier to come from a careless habit than from
any attentive one, however strict or lenient:

    Bayes factor = mean over careless habits of P(votes | habit) / the same over attentive ones

or when they never change their answer though the others often do, or miss far more gold answers
than the others. Haste raises the factor, and is never a reason by itself. A flag only asks
for a check. On strong evidence, the votes are also set aside, and do not count towards a panel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr, logsumexp

from dissensus.annotation.annotators.skill import Skill, lean, skill
from dissensus.annotation.inference.choices import NO_ANSWER, label_names
from dissensus.annotation.inference.posterior import Posterior
from dissensus.data.annotations import Annotations
from dissensus.tasks.scoring.agreement import agreement_with_others

ENOUGH_VOTES = 10  # that can be compared with another vote, or with gold
PLENTY_OF_VOTES = 30  # with fewer, only strong evidence raises a flag
SOME_EVIDENCE, STRONG_EVIDENCE = 3, 30  # Bayes factors
HASTY = 1 / 3  # of the team's median time
HASTE_EVIDENCE = 5
ONE_ANSWER = 0.9  # of someone's votes
MIN_EXPECTED_OTHER_ANSWERS = 4.6  # giving none of them then has a probability of 1%
GOLD_SHORTFALL, GOLD_P_VALUE = 0.2, 0.005


@dataclass(frozen=True)
class AnnotatorQuality:
    """Each annotator's figures and flags. Only `is_compared` has a row for each vote instead."""

    is_compared: np.ndarray  # (votes,) whether the item has someone else's vote, or gold
    compared: np.ndarray
    too_few: np.ndarray
    skill: Skill
    leans: np.ndarray  # (annotators, axes of all the questions)
    gold_votes: np.ndarray
    gold_right: np.ndarray
    seconds: np.ndarray  # the median; NaN if unknown
    flags: list[str]  # the reason, or ""
    set_aside: np.ndarray

    @property
    def flagged(self) -> np.ndarray:
        return np.array([bool(reason) for reason in self.flags], dtype=bool)


def judge(
    annotations: Annotations, posteriors: Sequence[Posterior], noise: float | None
) -> AnnotatorQuality:
    """Rate and flag each annotator. `noise` is `ChanceTest.noise_ceiling`."""
    question = posteriors[0].question

    def total(per_vote: np.ndarray) -> np.ndarray:
        return np.bincount(question.annotator[per_vote], minlength=question.annotators)

    has_gold = (question.gold[question.item] != NO_ANSWER) & ~_is_the_decision(annotations)
    pairs = question.item * question.annotators + question.annotator
    voters = np.bincount(np.unique(pairs) // question.annotators, minlength=question.items)
    is_compared = has_gold | (voters[question.item] > 1)
    too_few = (total(is_compared) < ENOUGH_VOTES) | ~question.named

    is_right = np.all([_matches_gold(posterior, annotations) for posterior in posteriors], axis=0)
    gold_votes, gold_right = total(has_gold), total(has_gold & is_right)
    seconds, usual_seconds = _median_seconds(annotations)
    hasty = seconds < HASTY * usual_seconds
    evidence = _log_bayes_factor(posteriors) + hasty * np.log(HASTE_EVIDENCE)
    evidence *= noise is None
    is_fixed = _never_varies(annotations, total(voters[question.item] > 1))
    skills, misses_gold = skill(posteriors, is_fixed, noise), _misses_gold(gold_votes, gold_right)

    flags = [""] * question.annotators
    needed = np.where(total(is_compared) < PLENTY_OF_VOTES, STRONG_EVIDENCE, SOME_EVIDENCE)
    is_careless = (evidence > np.log(needed)) | is_fixed
    for person in np.flatnonzero((is_careless | misses_gold) & ~too_few).tolist():
        reasons = []
        if is_careless[person]:
            reasons.append(_careless_reason(annotations, person, skills.high[person]))
        if misses_gold[person]:
            reasons.append(f"right on {gold_right[person]} of {gold_votes[person]} gold answers")
        if hasty[person]:
            reasons.append(f"takes {seconds[person]:.3g} s a vote, against {usual_seconds:.3g} s")
        flags[person] = "; ".join(reasons)
    return AnnotatorQuality(
        is_compared=is_compared,
        compared=total(is_compared),
        too_few=too_few,
        skill=skills,
        leans=np.hstack([lean(posterior, is_compared) for posterior in posteriors])
        * ~too_few[:, None],
        gold_votes=gold_votes,
        gold_right=gold_right,
        seconds=seconds,
        flags=flags,
        set_aside=((evidence > np.log(STRONG_EVIDENCE)) | misses_gold) & ~too_few,
    )


def _is_the_decision(annotations: Annotations) -> np.ndarray:
    """Return whether each vote is its item's ground truth, which it cannot be judged against."""
    number = {each.name: place for place, each in enumerate(annotations.annotators) if each.name}
    deciders = [number.get(item.decided_by, -1) for item in annotations.items]
    return np.array(deciders)[annotations.item] == annotations.annotator


def _log_bayes_factor(posteriors: Sequence[Posterior]) -> np.ndarray:
    log_factor = np.zeros(posteriors[0].question.annotators)
    for posterior in posteriors:
        grid = posterior.grid
        for sign, habits in ((1, grid.careless), (-1, ~grid.careless)):
            shares = grid.habits[habits] / grid.habits[habits].sum()
            evidence = posterior.habit_evidence[:, habits].astype(np.float64)
            log_factor += sign * logsumexp(evidence + np.log(shares), axis=1)
    return log_factor


def _never_varies(annotations: Annotations, shared_items: np.ndarray) -> np.ndarray:
    """Return who always gave one answer, where the others' votes make that improbable."""
    answers = np.unique(np.column_stack([annotations.annotator, annotations.value]), axis=0)
    has_one_answer = np.bincount(answers[:, 0], minlength=len(shared_items)) == 1
    differing = 1 - np.array(agreement_with_others(annotations), dtype=float)
    return has_one_answer & (differing * shared_items > MIN_EXPECTED_OTHER_ANSWERS)


def _careless_reason(annotations: Annotations, person: int, highest_skill: float) -> str:
    theirs = annotations.value[annotations.annotator == person]
    answers, times = np.unique(theirs, axis=0, return_counts=True)
    if times.max() >= ONE_ANSWER * len(theirs):
        [answer] = label_names(annotations, answers[times.argmax()].reshape(1, -1))
        named = f'answers "{answer}"' if answer else "ticks nothing"
        return f"{named} on {times.max():,} of {len(theirs):,} items"
    if highest_skill < -0.1:
        return "answers the opposite of the others"
    return "agrees with the others about as often as chance would"


def _matches_gold(posterior: Posterior, annotations: Annotations) -> np.ndarray:
    question = posterior.question
    tolerance = annotations.scale.tolerance if question.ordered else 0
    return np.abs(question.value - question.gold[question.item]) <= tolerance


def _misses_gold(votes: np.ndarray, right: np.ndarray) -> np.ndarray:
    others_rate = (right.sum() - right + 1) / (votes.sum() - votes + 2)
    falls_short = right < (others_rate - GOLD_SHORTFALL) * votes
    return falls_short & (bdtr(right, votes, others_rate) < GOLD_P_VALUE)


def _median_seconds(annotations: Annotations) -> tuple[np.ndarray, float]:
    """Return each annotator's median seconds for a vote, and the median of those."""
    times = pd.Series(annotations.seconds, index=range(len(annotations.item)), dtype=float)
    medians = (
        times.groupby(annotations.annotator).median().reindex(range(len(annotations.annotators)))
    )
    return medians.to_numpy(), medians.dropna().median()

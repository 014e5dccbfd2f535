"""Estimate each annotator's skill and lean (bias), and flag the careless ones.

Skill is the correlation (Matthews's, or Pearson's on an ordinal scale) between their votes and the
team's answer, had they voted on every item. Lean is the mean of (their vote − the vote expected on
that item without theirs).

An annotator is flagged if a Bayes factor favours the careless types over the attentive ones, if
they never change their answer though the others often do, or if they miss many gold answers. Haste
only raises the factor. On strong evidence, their votes are also set aside from the panels.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr, logsumexp

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice, label_names
from dissensus.annotation.inference.posterior import Posterior
from dissensus.data.annotations import Annotations, Scale
from dissensus.tasks.scoring.agreement import agreement_with_others

ENOUGH_VOTES = 10  # that can be compared with another vote, or with gold
PLENTY_OF_VOTES = 30  # with fewer, only strong evidence raises a flag
SOME_EVIDENCE, STRONG_EVIDENCE, HASTE_EVIDENCE = 3, 30, 5  # Bayes factors
HASTY = 1 / 3  # of the team's median time
ONE_ANSWER = 0.9  # the share of someone's votes from which a flag names their answer
MIN_EXPECTED_OTHER_ANSWERS = 4.6  # giving none of them then has a probability of 1%
GOLD_SHORTFALL, GOLD_P_VALUE = 0.2, 0.005
GRID_ERROR = 0.025  # the standard error of a skill that remains because types lie on a grid
MIN_LEAN, MIN_LEAN_Z = 0.03, 2.5


def _checkable_votes(annotations: Annotations, question: SingleChoice) -> tuple[np.ndarray, ...]:
    """Return two masks of votes: those with a gold answer, and those with someone else's vote."""
    number = {each.name: place for place, each in enumerate(annotations.annotators) if each.name}
    deciders = np.array([number.get(item.decided_by, -1) for item in annotations.items])
    is_own_gold = deciders[question.item] == question.annotator
    voters = np.diff((question.by_item @ question.by_annotator.T).indptr)
    return (question.gold[question.item] != NO_ANSWER) & ~is_own_gold, voters[question.item] > 1


def judge(annotations: Annotations, posteriors: Sequence[Posterior], noise: float) -> pd.DataFrame:
    """Return the columns of annotators.csv.

    `noise` is NaN, unless the votes are noise. It is then the upper bound on anyone's skill.
    """
    question, is_noise = posteriors[0].question, not np.isnan(noise)

    def total(per_vote: np.ndarray) -> np.ndarray:
        return np.bincount(question.annotator[per_vote], minlength=question.annotators)

    has_gold, is_shared = _checkable_votes(annotations, question)
    compared = total(has_gold | is_shared)
    too_few = (compared < ENOUGH_VOTES) | ~question.named
    errors = [np.abs(x.question.value - x.question.gold[question.item]) for x in posteriors]
    is_right = np.max(errors, axis=0) <= annotations.scale.tolerance * question.ordered
    gold, right = total(has_gold), total(has_gold & is_right)
    misses_gold, is_fixed = _misses_gold(gold, right), _never_varies(annotations, total(is_shared))

    times = pd.Series(annotations.seconds, index=range(len(question.item)), dtype=float)
    seconds = times.groupby(question.annotator).median().reindex(range(question.annotators))
    usual = seconds.dropna().median()
    hasty = seconds.to_numpy() < HASTY * usual
    evidence = sum(map(_log_bayes_factor, posteriors)) + hasty * np.log(HASTE_EVIDENCE)
    evidence *= not is_noise
    needed = np.where(compared < PLENTY_OF_VOTES, STRONG_EVIDENCE, SOME_EVIDENCE)
    is_careless = (evidence > np.log(needed)) | is_fixed

    mean, margin = (np.zeros(len(is_fixed)), noise) if is_noise else _skill(posteriors)
    skill = np.where(is_fixed, 0, mean)
    people = pd.DataFrame({"skill": skill, "low": np.maximum(skill - margin, -1)})
    people["high"] = np.clip(mean + margin, skill, 1)
    leans = np.hstack([_lean(each, has_gold | is_shared) for each in posteriors])
    people["lean"], people["lean_size"] = _name_leans(leans * ~too_few[:, None], annotations.scale)
    people["flag"] = ""
    for who in np.flatnonzero((is_careless | misses_gold) & ~too_few).tolist():
        reasons = [
            is_careless[who] and _careless_reason(annotations, who, people["high"][who]),
            misses_gold[who] and f"right on {right[who]} of {gold[who]} gold answers",
            hasty[who] and f"takes {seconds[who]:.3g} s a vote, against {usual:.3g} s",
        ]
        people.loc[who, "flag"] = "; ".join(filter(None, reasons))
    people["too_few_to_judge"], people["compared_votes"] = too_few, compared
    people["set_aside"] = ((evidence > np.log(STRONG_EVIDENCE)) | misses_gold) & ~too_few
    if gold.any():
        people["gold_votes"], people["gold_right"] = gold, right
    if seconds.notna().any():
        people["median_seconds"] = seconds.round(1)
    return people


def _misses_gold(votes: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return who gets far fewer gold answers right than the others, by a binomial test."""
    others_rate = (right.sum() - right + 1) / (votes.sum() - votes + 2)
    falls_short = right < (others_rate - GOLD_SHORTFALL) * votes
    return falls_short & (bdtr(right, votes, others_rate) < GOLD_P_VALUE)


def _never_varies(annotations: Annotations, shared_items: np.ndarray) -> np.ndarray:
    """Return who always gave one answer, where the others' votes make that improbable."""
    answers = np.unique(np.column_stack([annotations.annotator, annotations.value]), axis=0)
    has_one_answer = np.bincount(answers[:, 0], minlength=len(shared_items)) == 1
    differing = 1 - np.array(agreement_with_others(annotations), dtype=float)
    return has_one_answer & (differing * shared_items > MIN_EXPECTED_OTHER_ANSWERS)


def _skill(posteriors: Sequence[Posterior]) -> tuple[np.ndarray, np.ndarray]:
    """Return each annotator's skill, averaged over the questions, and its 95% margin of error."""
    means, variances, weights = [], [], []
    for posterior in posteriors:
        coding, votes = posterior.question.coding, posterior.grid.votes
        states = posterior.states.mean(axis=0, dtype=np.float64)
        answer = coding[posterior.verdicts] - states @ coding[posterior.verdicts]
        cast = states @ votes  # (types, classes)
        weights.append(states @ (answer**2).sum(axis=1) + 1e-9)
        vote_variance = (cast @ coding**2 - (cast @ coding) ** 2).sum(axis=1)
        covariance = (votes @ coding * answer).sum(axis=2) @ states
        by_type = covariance / np.sqrt(vote_variance * weights[-1])
        means.append(posterior.types @ by_type)
        variances.append(np.maximum(posterior.types @ by_type**2 - means[-1] ** 2, 0))
    shares = np.array(weights) / sum(weights)
    return shares @ means, 1.96 * np.sqrt(shares**2 @ variances + GRID_ERROR**2)


def _lean(posterior: Posterior, compared: np.ndarray) -> np.ndarray:
    """Return the lean in the `compared` votes, (annotators, axes), or 0 if it is not clear."""
    question = posterior.question
    expected = posterior.states_without @ (posterior.team @ question.coding)
    variance = posterior.states_without @ (posterior.team @ question.coding**2) - expected**2
    excess, noise, votes = (
        question.by_annotator @ (compared[:, None] * values)
        for values in (question.coding[question.value] - expected, variance, np.ones(1))
    )
    is_clear = (excess**2 > MIN_LEAN_Z**2 * noise) & (np.abs(excess) > MIN_LEAN * votes)
    return np.where(is_clear, excess / np.maximum(votes, 1), 0)


def _name_leans(leans: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """Return each lean's direction, and its size: in steps if ordinal, or else as a share."""
    names, sizes = scale.labels, leans
    if scale.name == "ordinal":
        names, sizes = ["higher", "lower"], np.c_[leans, -leans] * (len(names) - 1)
    elif scale.name == "multilabel":
        names, sizes = [*names, *(f"not {name}" for name in names)], np.c_[leans, -leans]
    elif len(names) == 2:
        sizes = np.c_[-leans, leans]
    sizes = np.c_[np.zeros(len(sizes)), sizes]
    return np.array(["", *names])[sizes.argmax(axis=1)], np.abs(sizes.max(axis=1))


def _log_bayes_factor(posterior: Posterior) -> np.ndarray:
    """Return each annotator's evidence for a careless type over an attentive one."""
    prior, evidence = posterior.grid.type_prior, posterior.type_evidence.astype(np.float64)
    careless, attentive = (
        logsumexp(evidence[:, types] + np.log(prior[types] / prior[types].sum()), axis=1)
        for types in (posterior.grid.careless, ~posterior.grid.careless)
    )
    return careless - attentive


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

"""`annotators`: a model of each named annotator's vote."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from dissensus.data.corpus import Subset
from dissensus.data.groups import Group, groups_of
from dissensus.tasks.labels.perspectives import Perspectives
from dissensus.tasks.readout import Calibrations
from dissensus.tasks.task import Answer, Panel, Task
from dissensus.tasks.vote_models.base import VoteModel, Voters, size_of

EMBEDDING_SIZE = 8
VALUES_AT_ONCE = 4_000_000
PADDING = -1
LARGE_PANEL = 20  # for a larger panel, the median share is almost the mean
# Votes on one item agree more than independent ones would, which moves their median outwards.
OVERDISPERSION = 1.5
MEDIAN_SHARPNESS = 4.0


class UnseenAnnotator(str):
    """An annotator known only by their traits, with a name such as "gender=female"."""

    traits: Mapping[str, str]

    @classmethod
    def having(cls, traits: Mapping[str, str]) -> Self:
        unseen = cls(",".join(f"{trait}={value}" for trait, value in traits.items()))
        unseen.traits = traits
        return unseen


@dataclass(frozen=True)
class AnnotatorModel(VoteModel):
    """Predict each vote as shared logits + annotator bias + text loadings · embedding.

    The outputs are the shared logits, followed by the text's loadings, shaped (embedding, labels).
    An annotator's bias and embedding are their own plus those of their trait groups, so an unseen
    annotator has only the groups'. Votes are independent given the text.
    """

    kind = "annotators"

    annotators: list[str] = field(default_factory=list)  # seen in training, and numbered from 1
    groups: list[Any] = field(default_factory=list)  # each is the fields of a `Group`
    members: dict[str, list[int]] = field(default_factory=dict)  # by annotator, their groups
    gives_medians: bool = False  # a model of format 1 was calibrated on its means
    # A bias, then an embedding: zeros for anyone unknown, a row for each annotator, and one for
    # each group. It is saved with the weights.
    table: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False, repr=False)

    def prepared(self, train: Subset, whole: Subset) -> Self:
        self.requiring_column("ballots")
        everyone, seen = train.annotations.annotators, np.unique(train.annotations.annotator)
        names = sorted(everyone[position].name for position in seen)
        described = [each for each in everyone + train.annotations.absent if each.traits]
        task = replace(super().prepared(train, whole), groups=groups_of(described))
        members = {name: own for name, traits in described if (own := task.groups_for(traits))}
        return replace(task, annotators=names, members=members, gives_medians=True)

    @property
    def known_annotators(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.annotators, *self.members]))

    @cached_property
    def known_groups(self) -> Sequence[Group]:
        return [Group(*fields) for fields in self.groups]

    def groups_for(self, traits: Mapping[str, str]) -> list[int]:
        """Return the indices of the groups that an annotator with these traits belongs to."""
        return [number for number, group in enumerate(self.known_groups) if group.holds(traits)]

    @cached_property
    def number(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.annotators, start=1)}

    @property
    def width(self) -> int:
        return len(self.classes) * (1 + EMBEDDING_SIZE)

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        """Return (items, most votes, 1 + questions): the annotator, then the chosen options."""
        questions = len(self.classes) if self.is_multilabel else 1
        labels = [ballots or [] for ballots in labels]
        rows = np.full((len(labels), max(map(len, labels), default=0), 1 + questions), PADDING)
        rows[..., 0] = 0
        for row, ballots in zip(rows, labels, strict=True):
            row[: len(ballots), 0] = [self.number.get(name, 0) for name, _ in ballots]
            row[: len(ballots), 1:] = np.reshape([value for _, value in ballots], (-1, questions))
        return rows

    def expected_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        """Return the panel's mean vote probabilities. A number stands for all known annotators."""
        chunks = self._votes(outputs, panel if isinstance(panel, tuple) else 1)
        return np.concatenate([votes.mean(axis=1) for votes in chunks])

    def typical_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        """Return the shares given by the median of the panel's cumulative share at each level."""
        size, is_ordered = size_of(panel), self.scale != "nominal" or len(self.classes) == 2
        if not (self.gives_medians and is_ordered and 1 < size <= LARGE_PANEL):
            return self.expected_shares(outputs, panel)
        if isinstance(panel, tuple) or size == len(self.annotators):
            probabilities = np.concatenate(list(self._votes(outputs, panel)))
        else:
            probabilities = self.expected_shares(outputs, panel)[:, None].repeat(size, axis=1)
        log_odds = logit(probabilities.cumsum(axis=-1)[..., :-1].clip(0, 1))
        up_to = median_share(expit(OVERDISPERSION * log_odds))
        return np.diff(up_to, axis=-1, prepend=0, append=1)

    def all_within(self, outputs: np.ndarray, panel: Voters, sets: np.ndarray) -> np.ndarray:
        """Return P(every vote is in a set). For a number, average over all panels of that size."""
        is_each_option = np.array_equal(sets, np.eye(len(sets)))
        within = (p if is_each_option else p @ sets.T for p in self._votes(outputs, panel))
        return np.concatenate([_mean_product(chunk, size_of(panel)) for chunk in within])

    def calibrated_as(self, task: Task) -> Task:
        """Return the disagreement task in place of perspectives, whose answers can fill memory."""
        return self.answered(task)[0] if isinstance(task, Perspectives) else task

    @classmethod
    def can_answer(cls, head_column: str, task_column: str) -> bool:
        return task_column == "ballots" or super().can_answer(head_column, task_column)

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        answers = super().answers(task, outputs, calibrations, panel)
        if isinstance(task, Perspectives):
            names = panel if isinstance(panel, tuple) else tuple(self.annotators)
            probabilities = np.concatenate(list(self._votes(outputs, names)))
            answers[task.name] = replace(task, panel=names).answer(self.logits(probabilities))
        return answers

    def _voters(self, panel: Voters) -> np.ndarray:
        """Return a row with the bias and embedding of each annotator in the panel."""
        if isinstance(panel, tuple):
            return np.array([self._voter(name) for name in panel])
        unseen = max(panel - len(self.annotators), 0)
        return self.table[[*self.number.values(), *[0] * unseen]]

    def _voter(self, name: str) -> np.ndarray:
        if name in self.number:
            return self.table[self.number[name]]
        groups = self.members.get(name) or self.groups_for(getattr(name, "traits", {}))
        rows = [1 + len(self.annotators) + group for group in groups]
        return self.table[rows or [0]].sum(axis=0)

    def _votes(self, outputs: np.ndarray, panel: Voters) -> Iterator[np.ndarray]:
        """Yield vote probabilities in chunks, shaped (items, voters, questions, options)."""
        labels, voters = len(self.classes), self._voters(panel)
        bias, embedding = np.hsplit(voters, [labels])
        step = max(VALUES_AT_ONCE // (len(voters) * labels), 1)
        for start in range(0, len(outputs), step):
            shared, loadings = np.hsplit(outputs[start : start + step], [labels])
            personal = embedding @ loadings.reshape(len(loadings), EMBEDDING_SIZE, labels)
            yield np.exp(self.log_probabilities(shared[:, None] + bias + personal))


def median_share(probabilities: np.ndarray) -> np.ndarray:
    """Return the median share of positive votes, from independent voters' probabilities on axis 1.

    The median is the mean over k of whether P(more than k positives) exceeds a half. That step
    function is smoothed, so that scores keep their order and have gradients for explanations.
    """
    more_than = np.zeros_like(probabilities)  # k runs along axis 1
    for voter in np.split(probabilities, probabilities.shape[1], axis=1):
        one_fewer = np.concatenate([np.ones_like(voter), more_than[:, :-1]], axis=1)
        more_than += voter * (one_fewer - more_than)
    return expit(MEDIAN_SHARPNESS * logit(more_than.clip(0, 1))).mean(axis=1)


def _mean_product(probabilities: np.ndarray, size: int) -> np.ndarray:
    """Return the mean, over all sets of `size` voters, of the product of their probabilities.

    The voters are axis 1. means[k] holds that mean for sets of k among the voters so far; the
    next voter is in k / seen of the sets.
    """
    if size == probabilities.shape[1]:
        return probabilities.prod(axis=1)
    means = np.zeros((size + 1, *probabilities[:, 0].shape))
    means[0] = 1
    sizes = np.arange(1, size + 1).reshape(-1, 1, 1, 1)
    for seen, voter in enumerate(probabilities.swapaxes(0, 1), start=1):
        means[1:] += np.minimum(sizes / seen, 1) * (means[:-1] * voter - means[1:])
    return means[size].copy()  # a view would keep every size's means in memory

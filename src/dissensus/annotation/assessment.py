"""Run the inference, and gather everything that `review` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high

import numpy as np

from dissensus import progress
from dissensus.annotation.annotators.copies import counted_once, originals
from dissensus.annotation.annotators.flags import AnnotatorQuality, judge
from dissensus.annotation.annotators.groups import OpinionGroups, find_groups
from dissensus.annotation.annotators.noise import chance_test
from dissensus.annotation.inference.choices import SingleChoice, coded, single_choices
from dissensus.annotation.inference.grid import blind, grid_for
from dissensus.annotation.inference.posterior import Posterior, infer
from dissensus.annotation.inference.text import RegressionTargets, TextModel
from dissensus.annotation.panel.full_panel import FullPanel
from dissensus.annotation.panel.labels import WORTH_A_VOTE, FinalLabels, final_labels
from dissensus.annotation.panel.outlook import Outlook, outlook
from dissensus.annotation.panel.repeatability import Repeatability, repeatability
from dissensus.data.annotations import Annotations

DEFAULT_PANEL = 5
HALF_RELIABLE = 2  # votes; the mean of this many is about half signal and half noise
MAX_ROUNDS_PER_PASS = 10  # in the outlook, a round has a vote for at least a tenth of the items

Scores = list[list[np.ndarray]]  # for each question, each text model's scores


@dataclass(frozen=True)
class Assessment:
    annotations: Annotations
    counted: Annotations  # the same, with duplicate annotators' votes merged
    original: np.ndarray  # (annotators,) the annotator under whom each one's votes count
    posteriors: list[Posterior]  # one for each question, without the models' answers
    panels: list[FullPanel]  # one for each question, with the models' answers
    labels: FinalLabels
    annotators: AnnotatorQuality
    is_above_chance: bool  # whether the votes are shown to agree more than chance would
    is_noise: bool  # whether they are shown not to

    @property
    def quality(self) -> float:
        """The expected share of labels that a full panel would confirm."""
        return float(self.labels.confidence.mean())

    @cached_property
    def repeatability(self) -> Repeatability:
        is_multilabel = self.annotations.scale.name == "multilabel"
        return repeatability(self.panels, self.labels, is_multilabel, self.may_be_chance)

    @property
    def may_be_chance(self) -> bool:
        """Whether votes overlap, but too few to tell their agreement from chance either way."""
        return not (self.is_above_chance or self.is_noise) and bool((self.counted.sizes > 1).any())

    @cached_property
    def is_pending(self) -> np.ndarray:
        """Whether a vote on each item has been ordered, and is still to come."""
        return np.array([item.is_pending and item.decision is None for item in self.counted.items])

    @cached_property
    def groups(self) -> OpinionGroups | None:
        """The two groups of annotators with different points of view, if there are such."""
        eligible = ~self.annotators.too_few & ~self.annotators.flagged
        if not eligible.any():
            return None
        return find_groups([panel.question for panel in self.panels], eligible)

    def queue(self, everything: bool) -> np.ndarray:
        """Return the items worth another vote, best first. `everything` lowers that bar to zero."""
        priority = self.labels.priority
        # Equal priorities are shuffled, or the top of the file would get all the votes.
        order = np.lexsort((np.random.default_rng(0).random(len(priority)), -priority))
        is_wanted = priority > 0 if everything else priority >= WORTH_A_VOTE
        return order[(is_wanted & ~self.is_pending)[order]]

    def outlook(self, budget: int | None) -> Outlook:
        """Simulate how the labels improve as further votes are bought in rounds of `budget`."""
        items = len(self.annotations.items)
        round_size = min(max(budget or 0, -(-items // MAX_ROUNDS_PER_PASS)), items)
        return outlook(self.panels, self.quality, round_size, self.labels.status == "decided")


def assess(
    annotations: Annotations, panel: int | None, text_models: Sequence[TextModel] = ()
) -> Assessment:
    """Assess the items and the annotators. `panel` is the most votes that an item may get."""
    original = originals(annotations)
    counted = counted_once(annotations, original)
    questions = single_choices(counted)
    # People are judged without the models, or copying one would pass for skill.
    of_people = [replace(question, machines=question.machines[:0]) for question in questions]
    texts: Scores = [[] for _ in questions]
    if text_models:
        targets = _regression_targets(_infer_all(of_people, texts))
        parts = [np.hsplit(x, len(questions)) for model in text_models for x in model(targets)]
        texts = [[own[number] for own in parts] for number in range(len(questions))]
    tests = list(map(chance_test, questions, texts))
    is_above_chance = any(test.is_above_chance for test in tests)
    ceilings = [test.noise_ceiling for test in tests]
    noise = None if None in ceilings else float(np.max(np.array(ceilings)))
    is_noise = noise is not None
    posteriors = _infer_all(of_people, texts, is_noise)
    annotators = judge(counted, posteriors, noise)
    informed = _infer_all(questions, texts, is_noise) if counted.machines else posteriors
    size = panel or max(
        DEFAULT_PANEL, median_high(counted.sizes[counted.sizes > 0].tolist() or [0])
    )
    panels = [FullPanel(posterior, size, annotators.set_aside) for posterior in informed]
    decisions = coded(counted, [item.decision for item in counted.items])
    labels = final_labels(panels, counted.scale.tolerance, decisions, is_above_chance)
    return Assessment(
        annotations,
        counted,
        original,
        posteriors,
        panels,
        labels,
        annotators,
        is_above_chance,
        is_noise,
    )


def _infer_all(
    questions: list[SingleChoice], texts: Scores, is_noise: bool = False
) -> list[Posterior]:
    posteriors = []
    with progress.steps("Weighing the votes", len(questions)) as advance:
        for question, scores in zip(questions, texts, strict=True):
            grid = blind(grid_for(question), question) if is_noise else grid_for(question)
            posteriors.append(infer(question, grid, scores))
            advance(1)
    return posteriors


def _regression_targets(posteriors: list[Posterior]) -> RegressionTargets:
    """Return the text models' targets, from posteriors that have read no text.

    Without texts, no target depends on another item's votes. A posterior mean shrinks towards the
    base rate, the more so with few votes. That is undone, and the item gets less weight instead.
    """
    sizes = posteriors[0].question.sizes
    reliability = sizes / (sizes + HALF_RELIABLE)
    shrunk = np.hstack(
        [(each.states - each.prior) @ each.team @ each.question.coding for each in posteriors]
    )
    return RegressionTargets(
        shrunk / np.maximum(reliability, 0.1)[:, None], reliability * (1 + HALF_RELIABLE)
    )

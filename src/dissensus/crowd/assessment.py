"""From annotations to everything that `review` reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus import progress
from dissensus.crowd.annotators.flags import AnnotatorQuality, judge
from dissensus.crowd.annotators.groups import OpinionGroups, find_groups
from dissensus.crowd.inference.choices import single_choices
from dissensus.crowd.inference.grid import grid_for
from dissensus.crowd.inference.posterior import Posterior, infer
from dissensus.crowd.inference.text import RegressionTargets, TextModel
from dissensus.crowd.panel.full_panel import FullPanel
from dissensus.crowd.panel.labels import FinalLabels, final_labels
from dissensus.crowd.panel.outlook import Outlook, outlook
from dissensus.data.annotations import Annotations

HALF_RELIABLE = 2  # votes; the mean of this many is about half signal and half noise
MOST_ROUNDS_A_PASS = 10  # in the outlook, a round has a vote for at least a tenth of the items


@dataclass(frozen=True)
class Assessment:
    annotations: Annotations
    panels: list[FullPanel]  # one for each question
    labels: FinalLabels
    annotators: AnnotatorQuality

    @property
    def posteriors(self) -> list[Posterior]:
        return [panel.posterior for panel in self.panels]

    @property
    def quality(self) -> float:
        """The expected share of right labels."""
        return float(self.labels.confidence.mean())

    @cached_property
    def groups(self) -> OpinionGroups | None:
        eligible = ~self.annotators.too_few & ~self.annotators.flagged
        return find_groups([panel.question for panel in self.panels], eligible)

    def next_items(self, budget: int | None) -> np.ndarray:
        """The positions of the items whose label another vote could change, best first."""
        priority = self.labels.priority
        # Equal priorities are shuffled, or the top of the file would get all the votes.
        order = np.lexsort((np.random.default_rng(0).random(len(priority)), -priority))
        return order[priority[order] > 0][:budget]

    def outlook(self, budget: int | None) -> Outlook:
        items = len(self.annotations.items)
        round_size = min(max(budget or 0, -(-items // MOST_ROUNDS_A_PASS)), items)
        return outlook(self.panels, self.quality, round_size)


def assess(
    annotations: Annotations, panel: int, text_models: Sequence[TextModel] = ()
) -> Assessment:
    """`panel` is the most votes that an item may get."""
    posteriors = _infer_all(annotations, [])
    if text_models:
        targets = _regression_targets(posteriors)
        scores = [score for model in text_models for score in model(targets)]
        posteriors.clear()  # they are large
        posteriors = _infer_all(annotations, scores)
    annotators = judge(annotations, posteriors)
    panels = [FullPanel(posterior, panel, annotators.set_aside) for posterior in posteriors]
    return Assessment(
        annotations, panels, final_labels(panels, annotations.scale.tolerance), annotators
    )


def _infer_all(annotations: Annotations, scores: list[np.ndarray]) -> list[Posterior]:
    questions, posteriors = single_choices(annotations), []
    by_question = [np.hsplit(score, len(questions)) for score in scores]
    with progress.steps("Weighing the votes", len(questions)) as advance:
        for number, question in enumerate(questions):
            posteriors.append(
                infer(question, grid_for(question), [parts[number] for parts in by_question])
            )
            advance(1)
    return posteriors


def _regression_targets(posteriors: list[Posterior]) -> RegressionTargets:
    """From posteriors that have read no text, so that no target holds another item's votes.

    A posterior mean shrinks towards the base rate, the more so with few votes. That is undone,
    and the item gets less weight instead.
    """
    sizes = posteriors[0].question.sizes
    reliability = sizes / (sizes + HALF_RELIABLE)
    shrunk = np.hstack(
        [(each.states - each.prior) @ each.team @ each.question.coding for each in posteriors]
    )
    return RegressionTargets(
        shrunk / np.maximum(reliability, 0.1)[:, None], reliability * (1 + HALF_RELIABLE)
    )

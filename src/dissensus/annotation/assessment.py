"""Run the inference, and gather everything that `review` finds about items and annotators."""

from collections.abc import Sequence
from statistics import median_high

import numpy as np

from dissensus import progress
from dissensus.annotation.annotators.quality import judge
from dissensus.annotation.annotators.screening import chance_test, counted_once, originals
from dissensus.annotation.inference.choices import single_choices
from dissensus.annotation.inference.posterior import Posterior
from dissensus.annotation.inference.text import TextModel
from dissensus.annotation.panel.full_panel import FullPanel
from dissensus.annotation.panel.labels import WORTH_A_VOTE, final_labels, repeatability
from dissensus.annotation.panel.next_vote import simulate_rounds
from dissensus.data.annotations import Annotations

DEFAULT_PANEL = 5
HALF_RELIABLE = 2  # the mean of this many votes is about half signal and half noise
MAX_ROUNDS_PER_PASS = 10  # in the outlook, a round has a vote for at least a tenth of the items


class Assessment:
    """The final labels and the annotators' quality. `panel` is the most votes for an item."""

    def __init__(
        self, annotations: Annotations, panel: int | None, text_models: Sequence[TextModel] = ()
    ) -> None:
        self.annotations = annotations
        self.original = originals(annotations)  # maps duplicate annotators to one of them
        self.counted = counted = counted_once(annotations, self.original)
        self.questions = single_choices(counted)
        self._texts: list[list[np.ndarray]] = [[] for _ in self.questions]
        if text_models:
            targets = _regression_targets(self._infer(is_noise=False, machines=False))
            scores = (x for model in text_models for x in model(*targets))
            parts = [np.hsplit(x, len(self.questions)) for x in scores]
            self._texts = [list(own) for own in zip(*parts, strict=True)]

        above_chance, ceilings = zip(*map(chance_test, self.questions, self._texts), strict=True)
        self.is_above_chance, self.is_noise = any(above_chance), not np.isnan(ceilings).any()
        is_undecided = not (self.is_above_chance or self.is_noise)
        self.may_be_chance = is_undecided and bool((counted.sizes > 1).any())
        # People are judged without the models' answers, or copying a model would pass for skill.
        self.posteriors = self._infer(self.is_noise, machines=False)
        self.annotators = judge(counted, self.posteriors, np.max(ceilings))

        informed = self.posteriors
        if counted.machines:
            informed = self._infer(self.is_noise, machines=True)
        usual_size = median_high(counted.sizes[counted.sizes > 0].tolist() or [0])
        self.panel = panel or max(DEFAULT_PANEL, usual_size)
        set_aside = self.annotators["set_aside"].to_numpy()
        self.panels = [FullPanel(posterior, self.panel, set_aside) for posterior in informed]
        self.labels = final_labels(counted, self.panels, self.is_above_chance)
        self.quality = float(self.labels.confidence.mean())
        self.repeatability = repeatability(counted, self.panels, self.labels, self.may_be_chance)
        # An item is pending if a vote on it has been ordered, and is still to come.
        self.is_pending = np.array([x.is_pending and x.decision is None for x in counted.items])

    def queue(self, everything: bool) -> np.ndarray:
        """Return the items worth a vote, best first. With `everything`, any gain is worth one."""
        priority = self.labels.priority
        # Equal priorities are shuffled, or the top of the file would get all the votes.
        order = np.lexsort((np.random.default_rng(0).random(len(priority)), -priority))
        is_wanted = priority > 0 if everything else priority >= WORTH_A_VOTE
        return order[(is_wanted & ~self.is_pending)[order]]

    def outlook(self, budget: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Simulate rounds of votes. Return the cumulative votes, the quality and a round's size."""
        items = len(self.counted.items)
        round_size = min(max(budget, -(-items // MAX_ROUNDS_PER_PASS)), items)
        votes, gains = simulate_rounds(self.panels, round_size, self.labels.status == "decided")
        return votes, np.minimum(self.quality + gains, 1), round_size

    def _infer(self, is_noise: bool, machines: bool) -> list[Posterior]:
        posteriors = []
        with progress.steps("Weighing the votes", len(self.questions)) as advance:
            for question, texts in zip(self.questions, self._texts, strict=True):
                posteriors.append(Posterior(question, texts, is_noise, machines))
                advance(1)
        return posteriors


def _regression_targets(posteriors: list[Posterior]) -> tuple[np.ndarray, np.ndarray]:
    """Return the text models' targets and sample weights, from posteriors that used no text.

    Without texts, no target depends on another item's votes. A posterior mean shrinks towards the
    base rate when votes are few. That shrinkage is undone, and the item gets less weight instead.
    """
    sizes = posteriors[0].question.sizes
    reliability = sizes / (sizes + HALF_RELIABLE)
    shrunk = np.hstack([(x.states - x.prior) @ x.team @ x.question.coding for x in posteriors])
    return shrunk / np.maximum(reliability, 0.1)[:, None], reliability * (1 + HALF_RELIABLE)

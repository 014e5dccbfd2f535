"""Ways to spend votes and to settle labels: ours, and the peers'.

Each starts from one vote an item, and yields its labels after each round.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.replay_votes import PANEL, Deal
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.text import TextModel
from dissensus.data.annotations import Annotations

BUDGETS = (1.0, 1.25, 1.5, 1.75, 2.0)  # votes an item, after each round
COMPARED_AT = (1.5, 2.0)
OURS, MAJORITY = "dissensus review", "majority, fixed votes"


class Verdict(NamedTuple):
    labels: np.ndarray
    wanted: np.ndarray  # the higher, the sooner the item gets a vote
    confidence: np.ndarray | None = None


Judge = Callable[[Annotations], Verdict]
Rounds = Iterator[tuple[float, Verdict]]


@dataclass(frozen=True)
class Methods:
    deal: Deal
    text: TextModel
    seed: int

    def all(self) -> dict[str, Rounds]:
        from crowdkit.aggregation import MACE, DawidSkene

        # Each of MACE's restarts begins from the same seed, so ten give what one does.
        dawid_skene, mace = _crowd_kit(DawidSkene(n_iter=100)), _crowd_kit(MACE(n_restarts=1))
        return {
            OURS: self.adaptive(self.ours),
            "ActiveLab": self.adaptive(self.active_lab),
            "ActiveLab, then majority": self.adaptive(self.active_lab_by_majority),
            "CROWDLAB, fixed votes": self.fixed(self.crowd_lab, COMPARED_AT),
            "Dawid-Skene, least sure first": self.adaptive(dawid_skene),
            "Dawid-Skene, fixed votes": self.fixed(dawid_skene, COMPARED_AT),
            "MACE, least sure first": self.adaptive(mace),
            "MACE, fixed votes": self.fixed(mace, COMPARED_AT),
            "two votes and a tie-break": self.tie_break(),
            MAJORITY: self.fixed(_majority, (*BUDGETS, 3.0)),
        }

    @property
    def order(self) -> np.ndarray:
        """A random place for each item."""
        return np.random.default_rng(self.seed).permutation(len(self.deal.annotations.items))

    def adaptive(self, judge: Judge) -> Rounds:
        bought = np.ones_like(self.order)
        verdict = judge(self.deal.first(bought))
        yield BUDGETS[0], verdict
        for budget in BUDGETS[1:]:
            ranked = np.lexsort((self.order, -verdict.wanted, bought >= PANEL))
            bought[ranked[: int(budget * len(bought)) - bought.sum()]] += 1
            verdict = judge(self.deal.first(bought))
            yield budget, verdict

    def fixed(self, judge: Judge, budgets: tuple[float, ...]) -> Rounds:
        for budget in budgets:
            bought = int(budget) + (self.order < budget % 1 * len(self.order))
            yield budget, judge(self.deal.first(bought))

    def tie_break(self) -> Rounds:
        """Item by item, until the votes run out."""
        extra = 1 + self.deal.first(2).is_split
        queue = np.argsort(self.order)
        spent = extra[queue].cumsum()[self.order]
        for budget in BUDGETS:
            bought = 1 + extra * (spent <= (budget - 1) * len(extra))
            yield budget, _majority(self.deal.first(bought))

    def ours(self, votes: Annotations) -> Verdict:
        labels = Assessment(votes, PANEL, [self.text]).labels
        return Verdict(labels.answers[:, 0], labels.priority, labels.confidence)

    def crowd_lab(self, votes: Annotations) -> Verdict:
        return self._crowd_lab(*self._cleanlab_inputs(votes))

    def active_lab(self, votes: Annotations) -> Verdict:
        inputs = self._cleanlab_inputs(votes)
        # CROWDLAB refuses a table in which no item has two votes.
        verdict = self._crowd_lab(*inputs) if votes.sizes.max() > 1 else _majority(votes)
        return Verdict(verdict.labels, _active_lab_wants(*inputs))

    def active_lab_by_majority(self, votes: Annotations) -> Verdict:
        """With a rare class, CROWDLAB can give the votes no weight. Here the model breaks ties."""
        from cleanlab.multiannotator import get_majority_vote_label

        inputs = self._cleanlab_inputs(votes)
        return Verdict(get_majority_vote_label(*inputs, verbose=False), _active_lab_wants(*inputs))

    def _cleanlab_inputs(self, votes: Annotations) -> tuple[np.ndarray, np.ndarray]:
        """Its table of votes, and our calibrated, out-of-fold probabilities from those votes."""
        [posterior] = Assessment(votes, PANEL, [self.text]).posteriors
        table = np.full((len(votes.items), len(votes.annotators)), np.nan)
        table[votes.item, votes.annotator] = votes.value
        return table[:, np.unique(votes.annotator)], (posterior.prior @ posterior.team).astype(
            float
        )

    @staticmethod
    def _crowd_lab(table: np.ndarray, probabilities: np.ndarray) -> Verdict:
        from cleanlab.multiannotator import get_label_quality_multiannotator

        quality = get_label_quality_multiannotator(
            table,
            probabilities,
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )["label_quality"]
        doubt = -quality["consensus_quality_score"].to_numpy()
        return Verdict(quality["consensus_label"].to_numpy(), doubt)


def _active_lab_wants(table: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    from cleanlab.multiannotator import get_active_learning_scores

    with redirect_stdout(io.StringIO()):
        return -get_active_learning_scores(table, probabilities)[0]


def _majority(votes: Annotations) -> Verdict:
    """A tie goes to the class that is commoner overall."""
    totals = votes.counts.sum(axis=0)
    return Verdict((votes.counts + totals / totals.sum()).argmax(axis=1), -votes.sizes)


def _crowd_kit(model: Any) -> Judge:
    def judge(votes: Annotations) -> Verdict:
        table = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.value})
        scores = model.fit_predict_proba(table).sort_index().sort_index(axis=1).to_numpy()
        return Verdict(scores.argmax(axis=1), -scores.max(axis=1) / scores.sum(axis=1))

    return judge

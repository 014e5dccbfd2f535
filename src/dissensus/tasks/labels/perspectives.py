"""`perspectives`: each annotator's own answer, on any scale.

`gold` and `predicted` map an annotator to a label or, on a multi-label scale, to a list of
them. `score` maps an annotator to each label's probability. As in LeWiDi 2025, a metric is
taken over each item's annotators, and then averaged over the items.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import fmean
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.corpus import Subset
from dissensus.tasks.labels.multiclass import Multiclass, Ordinal, level_distance
from dissensus.tasks.labels.soft import Shares
from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.task import Panel, Task


def _over_annotators(label: str, error: Callable[[Any, Any, Any], float]) -> Metric:
    """Return the metric that averages `error(gold, predicted, score)` over each item's votes."""

    def of_line(line: ScoredPrediction) -> float:
        return fmean(error(vote, line.predicted[n], line.score[n]) for n, vote in line.gold.items())

    return Metric.loss(label, of_line)


def _by_annotator(panel: Iterable[str], votes: Iterable[Prediction]) -> Prediction:
    """Return one item's prediction, taking one of `votes` for each annotator in the panel."""
    own = dict(zip(panel, votes, strict=False))
    return Prediction({n: own[n].predicted for n in own}, {n: own[n].score for n in own})


@dataclass(frozen=True)
class Perspectives(Task):
    """The task of predicting each annotator's vote. Outputs are (items, annotators, labels)."""

    kind = "perspectives"
    vote_kind: ClassVar[type[Task]] = Multiclass  # the kind of label that one vote is
    metrics: ClassVar[Mapping[str, Metric]] = {
        "error_rate": _over_annotators("error rate", lambda gold, predicted, _: gold != predicted)
    }

    panel: tuple[str, ...] = field(default=(), compare=False)

    @property
    def _vote_task(self) -> Task:
        metric = "micro_f1" if self.metric == "error_rate" else "mae"  # the mode, or the median
        return self.vote_kind(self.name, self.column, metric, classes=self.classes)

    def prepared(self, train: Subset, whole: Subset) -> Self:
        return self.requiring_column("ballots")

    def read(self, value: Any) -> dict[str, Any] | None:
        """Return None for an item whose votes are all anonymous."""
        return {annotator: self.label(vote) for annotator, vote in value if annotator} or None

    def label(self, vote: Any) -> Any:
        return self.classes[vote]

    def panels(self, part: Subset) -> list[Panel]:
        return [tuple(votes) for votes in self.gold(part)]

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        votes = iter(self._vote_task.predictions(outputs.reshape(-1, self.width), calibration))
        return [_by_annotator(self.panel, votes) for _ in outputs]

    def constant(self, train: Sequence[Any]) -> Prediction:
        """Return each annotator's best constant answer, and everyone's under `NO_ANNOTATOR`."""
        given = defaultdict(list)
        for votes in train:
            for annotator, label in votes.items():
                names = label if isinstance(label, list) else [label]
                given[annotator].append([name in names for name in self.classes])
        given[NO_ANNOTATOR] = [row for rows in given.values() for row in rows]
        rates = np.array([np.mean(rows, axis=0) for rows in given.values()])
        task = self._vote_task
        return _by_annotator(given, task.answer(task.outputs_for(rates)).predictions())

    def repeated(self, constant: Prediction, held_out: Sequence[Any]) -> list[Prediction]:
        own = {n: Prediction(label, constant.score[n]) for n, label in constant.predicted.items()}
        return [_by_annotator(v, (own.get(n, own[NO_ANNOTATOR]) for n in v)) for v in held_out]

    def outputs_of(self, scores: Sequence[Any]) -> np.ndarray:
        votes = [vote for score in scores for vote in score.values()]
        return self._vote_task.outputs_of(votes).reshape(len(scores), -1, self.width)

    def for_score(self, score: Any) -> Self:
        return replace(self, panel=tuple(score))

    def rank(self, prediction: Prediction) -> float:
        return prediction.also["disagreement"].score

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return len({str(label) for line in lines for label in line.predicted.values()}) == 1

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        """Return each label's mean probability over the annotators. The highest is predicted."""
        means = np.mean([list(vote.values()) for vote in prediction.score.values()], axis=0)
        return [(int(label == means.argmax()), mean) for label, mean in enumerate(means)]

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        votes = expit(outputs) if self.vote_kind is Shares else softmax(outputs, axis=-1)
        return np.log(votes[..., label].mean(axis=1) + 1e-9)


class OrdinalPerspectives(Perspectives):
    kind = "ordinal_perspectives"
    vote_kind = Ordinal
    metrics: ClassVar[Mapping[str, Metric]] = {
        "absolute_distance": _over_annotators(
            "absolute distance",  # divided by the number of levels, as in the shared task
            lambda gold, predicted, levels: level_distance(gold, predicted, levels) / len(levels),
        ),
        "mae": _over_annotators("mean absolute error", level_distance),
        **Perspectives.metrics,
    }


class MultilabelPerspectives(Perspectives):
    kind = "multilabel_perspectives"
    vote_kind = Shares
    metrics: ClassVar[Mapping[str, Metric]] = {
        "error_rate": _over_annotators(
            "error rate", lambda gold, predicted, labels: len({*gold} ^ {*predicted}) / len(labels)
        )
    }

    def label(self, vote: Any) -> list[str]:
        return list(compress(self.classes, vote))


ON_SCALE: dict[str, tuple[type[Task], str]] = {  # the kind and default metric for each scale
    "nominal": (Perspectives, "error_rate"),
    "ordinal": (OrdinalPerspectives, "absolute_distance"),
    "multilabel": (MultilabelPerspectives, "error_rate"),
}

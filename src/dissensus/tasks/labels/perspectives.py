"""`perspectives`: each annotator's own answer, on any scale.

`gold` and `predicted` map an annotator to a label or, on a multilabel scale, to a list of
them. `score` maps an annotator to each label's probability. As in LeWiDi 2025, a metric is
taken over each item's annotators, and then averaged over the items.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, logit, softmax

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.corpus import Subset
from dissensus.tasks.labels.ordinal import median, steps_off
from dissensus.tasks.labels.soft import check_holds_votes
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Panel, Task

Error = Callable[[Any, Any, Mapping[str, float]], float]  # of gold, predicted and score
TINY = 1e-9


def _over_annotators(label: str, error: Error) -> Metric:
    def of_line(line: ScoredPrediction) -> float:
        return fmean(error(vote, line.predicted[n], line.score[n]) for n, vote in line.gold.items())

    return Metric.loss(label, of_line)


@dataclass(frozen=True)
class Perspectives(Task):
    kind = "perspectives"
    answers_each_annotator = True
    metrics: ClassVar[Mapping[str, Metric]] = {
        "error_rate": _over_annotators("error rate", lambda gold, predicted, _: gold != predicted)
    }

    # The annotators of the outputs, which are shaped (items, panel, labels).
    panel: tuple[str, ...] = field(default=(), compare=False)

    def prepared(self, train: Subset, whole: Subset) -> Self:
        check_holds_votes(self, ["ballots"])
        return self

    def read(self, value: Any) -> dict[str, Any]:
        return {annotator: self.label(vote) for annotator, vote in value if annotator}

    def gold(self, part: Subset) -> list[Any]:
        """Return None for an item whose votes are all anonymous."""
        return [votes or None for votes in super().gold(part)]

    def label(self, vote: Any) -> Any:
        return self.classes[vote]

    def indicator(self, label: Any) -> list[bool]:
        return [name == label for name in self.classes]

    def chances(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=-1)

    def best(self, chances: np.ndarray) -> np.ndarray:
        return chances.argmax(axis=-1)

    def panels(self, part: Subset) -> list[Panel]:
        return [tuple(votes) for votes in self.gold(part)]

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        chances = self.chances(outputs)
        return [
            self._prediction(self.panel, votes, rows)
            for votes, rows in zip(self.best(chances), chances, strict=True)
        ]

    def constant(self, train: Sequence[Any]) -> Prediction:
        """Return each annotator's best constant answer, and everyone's under `NO_ANNOTATOR`."""
        given = defaultdict(list)
        for votes in train:
            for annotator, label in votes.items():
                given[annotator].append(self.indicator(label))
        given[NO_ANNOTATOR] = [row for rows in given.values() for row in rows]
        chances = np.array([np.mean(rows, axis=0) for rows in given.values()])
        return self._prediction(list(given), self.best(chances), chances)

    def repeated(self, constant: Prediction, held_out: Sequence[Any]) -> list[Prediction]:
        def of_panel(answers: Mapping[str, Any], panel: Iterable[str]) -> dict[str, Any]:
            return {name: answers.get(name, answers[NO_ANNOTATOR]) for name in panel}

        return [
            Prediction(of_panel(constant.predicted, votes), of_panel(constant.score, votes))
            for votes in held_out
        ]

    def outputs_of(self, scores: Sequence[Any]) -> np.ndarray:
        chances = [[list(labels.values()) for labels in score.values()] for score in scores]
        return self.outputs_for(np.array(chances))

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        return np.log(targets.clip(min=TINY))

    def for_score(self, score: Any) -> Self:
        return replace(self, panel=tuple(score))

    def rank(self, prediction: Prediction) -> float:
        return prediction.also["disagreement"].score

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return len({str(label) for line in lines for label in line.predicted.values()}) == 1

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        """Explain the annotators' mean probability of a label."""
        mean = np.mean([list(chances.values()) for chances in prediction.score.values()], axis=0)
        label = int(mean.argmax()) if label is None else label
        return BinaryDecision(
            label, self.sides(label), int(label == mean.argmax()), float(mean[label])
        )

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        return np.log(self.chances(outputs)[..., label].mean(axis=1) + TINY)

    def _prediction(self, panel: Sequence[str], votes: np.ndarray, rows: np.ndarray) -> Prediction:
        scores = (dict(zip(self.classes, row, strict=True)) for row in rows.tolist())
        labels = map(self.label, votes.tolist())
        return Prediction(
            dict(zip(panel, labels, strict=True)), dict(zip(panel, scores, strict=True))
        )


class OrdinalPerspectives(Perspectives):
    kind = "ordinal_perspectives"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "absolute_distance": _over_annotators(
            "absolute distance",  # over the number of levels, as the shared task has it
            lambda gold, predicted, levels: steps_off(gold, predicted, levels) / len(levels),
        ),
        "mae": _over_annotators("mean absolute error", steps_off),
        **Perspectives.metrics,
    }

    def best(self, chances: np.ndarray) -> np.ndarray:
        return super().best(chances) if self.metric == "error_rate" else median(chances)


class MultilabelPerspectives(Perspectives):
    kind = "multilabel_perspectives"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "error_rate": _over_annotators(
            "error rate", lambda gold, predicted, labels: len({*gold} ^ {*predicted}) / len(labels)
        )
    }

    def label(self, vote: Any) -> list[str]:
        return [name for name, ticked in zip(self.classes, vote, strict=True) if ticked]

    def indicator(self, label: Any) -> list[bool]:
        return [name in label for name in self.classes]

    def chances(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        return logit(targets.clip(TINY, 1 - TINY))

    def best(self, chances: np.ndarray) -> np.ndarray:
        return chances > 0.5

"""A validation or test split: its batches, and the scoring of each head's outputs on it."""

import math
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from dissensus.data.corpus import Subset
from dissensus.encoder.packed.packing import by_length
from dissensus.encoder.tokens import Windows
from dissensus.estimators.base import Job, OutputSlice
from dissensus.estimators.decoder import Decoder
from dissensus.tasks.labels.spans import Spans, WordScores
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.readout import readout_of
from dissensus.tasks.task import Task
from dissensus.training.batches import Batch, View
from dissensus.training.heads.base import Head

SHUFFLES = 19  # predictions that beat every shuffle are better than chance, at p = .05


class HeadMetrics(Metric):
    """Gathers one head's outputs from every batch and process, and computes all its metrics.

    Thresholds and calibration are fitted on the whole of validation, so no metric can be streamed.
    """

    full_state_update = False
    outputs: Tensor
    counts: Tensor  # of each row, which DDP's sampler may repeat

    def __init__(
        self, head: str, shape: Sequence[int], score: Callable[..., dict[str, float]]
    ) -> None:
        super().__init__()
        self.head, self.score = head, score
        self.add_state("outputs", torch.zeros(*shape), dist_reduce_fx="sum")
        self.add_state("counts", torch.zeros(shape[0]), dist_reduce_fx="sum")

    def update(self, rows: Tensor, outputs: Tensor) -> None:
        self.outputs[rows, : outputs.shape[1]] += outputs
        self.counts[rows] += 1

    def compute(self) -> dict[str, float]:
        counts = self.counts.cpu()
        outputs = self.outputs.cpu().movedim(0, -1) / counts.clamp(min=1)
        return self.score(outputs.movedim(-1, 0), counts > 0)


class Calibrated(NamedTuple):
    """How a head's outputs become predictions, as fitted on validation."""

    task: Task  # whose metrics judge the predictions; a tagger's has its threshold
    slice: OutputSlice


class HeldOut:
    """A dataset of batches. Where a method takes `seen`, it scores only the rows in that mask."""

    def __init__(
        self,
        part: Subset,
        job: Job,
        views: Mapping[str, View],
        windows: Mapping[str, Windows],
        batch_tokens: int,
    ) -> None:
        self.part, self.job, self.views, self.windows = part, job, views, windows
        self.calibrates: bool = job.settings.training.calibrate
        self._batches = [
            (view, rows)
            for view in views.values()
            for rows in by_length(list(map(len, view.tokens)), batch_tokens)
        ]
        self._gold: dict[str, list[Any]] = {}
        self._trivial: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, number: int) -> Batch:
        view, rows = self._batches[number]
        return view.batch(rows, {})

    def calibrate(self, head: Head, outputs: Tensor, seen: Tensor | None = None) -> Calibrated:
        if isinstance(tagger := head.task, Spans):
            tuned = tagger.tuned(self._word_scores(tagger, outputs), self.gold(tagger, seen))
            return Calibrated(tuned, OutputSlice(readout_of(tuned)))
        readout, calibrations = head.readout(), {}
        task = readout.own_task
        values, labels = self._labelled(head, task, outputs, seen)
        if labels and self.calibrates:
            raw = readout.answers(task, values, {}, None)[task.name].outputs
            calibrations[task.name] = task.fit_calibration(raw, task.targets(labels))
        return Calibrated(task, OutputSlice(readout, calibrations=calibrations, is_auxiliary=True))

    def predictions(
        self, head: Head, calibrated: Calibrated, outputs: Tensor, seen: Tensor | None = None
    ) -> list[ScoredPrediction]:
        """Return the head's predictions for the items that have its label."""
        task, fitted = calibrated
        if isinstance(task, Spans):
            pairs = zip(self.gold(task, seen), self._word_scores(task, outputs), strict=True)
            return [task.line(gold, task.spans(words)) for gold, words in pairs if gold is not None]
        values, labels = self._labelled(head, task, outputs, seen)
        if not labels:
            return []
        answers = fitted.readout.answers(task, values, fitted.calibrations or {}, None)
        return _scored(labels, answers[task.name].predictions())

    def selection_metric(
        self, head: Head, outputs: Tensor, seen: Tensor, figures: Mapping[str, float]
    ) -> tuple[str, float, int]:
        """Return the name, value and sign of the main head's figure that picks the best epoch.

        That is the task's own choice or, if it has none, the log-likelihood.
        """
        task = readout_of(head.task).judged_by(self.job.task)
        name = task.selection_metric(self.calibrates) if task.metrics else None
        if task.tags_tokens and task.metric in figures:
            return task.metric, figures[task.metric], 1
        if name and not task.tags_tokens:
            decoder = Decoder(task, [OutputSlice(head.readout())], {})
            predictions = decoder.for_panels(outputs.double().numpy(), task.panels(self.part))
            lines = _scored(self.gold(task, seen), predictions)
            if lines and not math.isnan(value := task.metrics[name](lines)):
                return name, value, task.metrics[name].sign
        return "log_likelihood", -figures.get("loss", math.inf), 1

    def trivial(self, task: Task) -> float:
        """Return the headline metric of the best constant answer, as chosen on train."""
        if task.name not in self._trivial:
            train = [label for label in task.gold(self.job.train) if label is not None]
            gold = [label for label in self.gold(task) if label is not None]
            self._trivial[task.name] = task.headline(_scored(gold, task.trivial(train, gold)))
        return self._trivial[task.name]

    def summary(self, task: Task, lines: Sequence[ScoredPrediction]) -> dict[str, Any]:
        """Return a head's entry in run.json, without any figure that this split cannot give."""
        metric, random = task.headline, Random(0)
        summary = {"metric": task.metric, "higher_is_better": metric.higher_is_better}
        if not lines:
            return summary
        gold = [line.gold for line in lines]
        shuffles = (_scored(gold, random.sample(lines, len(lines))) for _ in range(SHUFFLES))
        figures = {
            "value": metric(lines),
            "trivial": self.trivial(task),
            "shuffled": max(map(metric, shuffles), key=lambda value: metric.sign * value),
        }
        return summary | {key: value for key, value in figures.items() if math.isfinite(value)}

    def gold(self, task: Task, seen: Tensor | None = None) -> list[Any]:
        """Return each text's label, or None if it has none or a window of it was not seen."""
        if task.name not in self._gold:
            self._gold[task.name] = task.gold(self.part)
        owners = np.array(self.windows[task.view].owners, dtype=int)
        unseen = set() if seen is None else set(owners[~seen.numpy()].tolist())
        return [None if row in unseen else label for row, label in enumerate(self._gold[task.name])]

    def _labelled(
        self, head: Head, task: Task, outputs: Tensor, seen: Tensor | None
    ) -> tuple[np.ndarray, list[Any]]:
        gold = self.gold(task, seen)
        rows = [row for row, label in enumerate(gold) if label is not None]
        values = head.corrected(outputs.double()) if self.calibrates else outputs.double()
        return values.numpy()[rows], [gold[row] for row in rows]

    def _word_scores(self, tagger: Spans, outputs: Tensor) -> list[WordScores]:
        windows = self.windows[tagger.view].by_text(outputs.numpy())
        return list(map(tagger.word_scores, tagger.texts(self.part), windows))


def _scored(gold: Sequence[Any], answers: Sequence[Any]) -> list[ScoredPrediction]:
    pairs = zip(gold, answers, strict=True)
    return [ScoredPrediction(g, a.predicted, a.score) for g, a in pairs if g is not None]

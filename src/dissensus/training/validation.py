"""The heads on validation: which epoch is kept, and what each head has learnt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dissensus.data.corpus import Subset
from dissensus.encoder.tokens import Windows
from dissensus.estimators.base import OutputSlice
from dissensus.estimators.decoder import Decoder
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.readout import readout_of
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.network import HeadLabels, Network

SHUFFLES = 19  # answers that beat them all are better than chance, at p = .05


class Quality(NamedTuple):
    metric: str
    value: float
    sign: int = 1  # −1 where lower is better


class Fitted(NamedTuple):
    """A head's answers on validation, and how to read its outputs as fitted there."""

    task: Task  # whose metric judges the answers
    lines: list[ScoredPrediction]  # for the items that have its label
    slice: OutputSlice


@dataclass(frozen=True)
class Validation:
    part: Subset
    train: Subset  # for the trivial answers
    windows: dict[str, Windows]  # by view
    labels: dict[str, HeadLabels]  # by head
    task: Task  # whose metric judges the main head
    calibrated: bool

    def quality(self, head: Head, outputs: Tensor) -> Quality:
        """Of the main head: by the task's choice of metric or, failing that, the likelihood."""
        if head.task.tags_tokens:
            task, lines, _ = self.fitted(head, outputs)
            return Quality(task.metric, task.headline(lines))
        if name := self.task.selection_metric(self.calibrated):
            decoder = Decoder(self.task, [OutputSlice(head.readout())], {})
            predictions = decoder.for_panels(outputs.double().numpy(), self.task.panels(self.part))
            pairs = zip(self.task.gold(self.part), predictions, strict=True)
            lines = [
                ScoredPrediction(gold, p.predicted, p.score)
                for gold, p in pairs
                if gold is not None
            ]
            metric = self.task.metrics[name]
            if lines and not math.isnan(value := metric(lines)):
                return Quality(name, value, metric.sign)
        targets, present = self.labels[head.task.name]
        device = head.linear.weight.device
        losses = head.losses(outputs.to(device), targets.to(device)).detach().cpu()
        return Quality("log_likelihood", -float((losses * present).mean()))

    def figures(self, network: Network, outputs: Mapping[str, Tensor]) -> dict[str, float]:
        """For history.csv: each head's loss, and its own metric beside the trivial one."""
        figures: dict[str, float] = {}
        for name, head in network.heads.items():
            summary = self.summary(network, head, outputs[name], shuffles=0)
            names = {"loss": "loss", "value": summary["metric"], "trivial": "trivial"}
            figures |= {f"validation/{name}/{names[k]}": summary[k] for k in names if k in summary}
        return figures

    @torch.no_grad()
    def summary(
        self, network: Network, head: Head, outputs: Tensor, shuffles: int = SHUFFLES
    ) -> dict[str, Any]:
        """For `heads` in run.json. A figure that validation cannot give is left out."""
        task, lines, _ = self.fitted(head, outputs)
        summary = {"metric": task.metric, "higher_is_better": task.headline.higher_is_better}
        if not lines:
            return summary
        name, metric, gold = head.task.name, task.headline, [line.gold for line in lines]
        labels = HeadLabels(*(part.to(network.device) for part in self.labels[name]))

        def score(answers: Sequence[Any]) -> float:
            return metric(
                [
                    ScoredPrediction(g, a.predicted, a.score)
                    for g, a in zip(gold, answers, strict=True)
                ]
            )

        learnt = [label for label in task.gold(self.train) if label is not None]
        figures = {
            "loss": float(network.mean_loss(name, outputs.to(network.device), labels)),
            "value": metric(lines),
            "trivial": score(task.trivial(learnt, gold)),
        }
        if shuffles:
            random = Random(0)
            by_chance = (score(random.sample(lines, len(lines))) for _ in range(shuffles))
            figures["shuffled"] = max(by_chance, key=lambda value: metric.sign * value)
        return summary | {key: value for key, value in figures.items() if math.isfinite(value)}

    def fitted(self, head: Head, outputs: Tensor) -> Fitted:
        if isinstance(head.task, Spans):
            return self._fitted_tagger(head.task, outputs)
        reader = head.readout()
        task, exact = reader.own_task, outputs.double()
        gold = task.gold(self.part)
        rows = [row for row, label in enumerate(gold) if label is not None]
        if not rows:
            return Fitted(task, [], OutputSlice(reader, calibrations={}, is_auxiliary=True))
        values = (head.corrected(exact) if self.calibrated else exact).numpy()[rows]
        labels, calibrations = [gold[row] for row in rows], {}
        if self.calibrated:
            raw = reader.answers(task, values, {}, None)[task.name].outputs
            calibrations[task.name] = task.fit_calibration(raw, task.targets(labels))
        predictions = reader.answers(task, values, calibrations, None)[task.name].predictions()
        lines = [
            ScoredPrediction(g, p.predicted, p.score)
            for g, p in zip(labels, predictions, strict=True)
        ]
        return Fitted(
            task, lines, OutputSlice(reader, calibrations=calibrations, is_auxiliary=True)
        )

    def _fitted_tagger(self, tagger: Spans, outputs: Tensor) -> Fitted:
        gold = tagger.gold(self.part)
        windows = self.windows[tagger.view].by_text(outputs.numpy())
        scored = list(map(tagger.chances, tagger.texts(self.part), windows))
        tuned = tagger.tuned(scored, gold)
        pairs = zip(gold, scored, strict=True)
        lines = [
            tuned.line(marks, tuned.spans(words)) for marks, words in pairs if marks is not None
        ]
        return Fitted(tuned, lines, OutputSlice(readout_of(tuned)))

"""How good an epoch is on validation, to choose the one that is kept."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dissensus.kinds.task import Panel, Task
from dissensus.models.decoder import Decoder
from dissensus.models.estimator import Readout
from dissensus.models.multitask.heads import Head
from dissensus.models.multitask.network import Labels
from dissensus.scoring.lines import Line


class Quality(NamedTuple):
    metric: str
    value: float
    sign: int = 1  # −1 where lower is better


@dataclass(frozen=True)
class Validation:
    tokens: list[np.ndarray]
    labels: Labels  # of the main head
    task: Task  # whose metric judges it
    gold: list[Any]
    panels: list[Panel] | None
    calibrated: bool

    def quality(self, head: Head, outputs: Tensor) -> Quality:
        """The task's choice of metric; failing that, the likelihood. `outputs` are on the CPU."""
        if name := self.task.selection_metric(self.calibrated):
            decoder = Decoder(self.task, [Readout(head.readout())], {})
            predictions = decoder.for_panels(outputs.double().numpy(), self.panels)
            pairs = zip(self.gold, predictions, strict=True)
            lines = [Line(gold, p.predicted, p.score) for gold, p in pairs if gold is not None]
            metric = self.task.metrics[name]
            if lines and not math.isnan(value := metric(lines)):
                return Quality(name, value, metric.sign)
        device = head.linear.weight.device
        losses = head.losses(outputs.to(device), self.labels.targets.to(device)).detach().cpu()
        return Quality("log_likelihood", -float((losses * self.labels.present).mean()))

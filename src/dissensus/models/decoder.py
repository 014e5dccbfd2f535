"""From any model's outputs to predictions: calibrate, average, and decide. No torch is used."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dissensus.data.corpus import Part
from dissensus.kinds.prediction import Prediction
from dissensus.kinds.task import Answer, Calibrations, Panel, Task
from dissensus.models.estimator import Readout
from dissensus.scoring.calibration import Calibration


@dataclass(frozen=True)
class Decoder:
    task: Task
    readouts: list[Readout]  # the first is the main one
    after_averaging: Calibrations

    @classmethod
    def fit(
        cls, task: Task, readouts: Sequence[Readout], outputs: np.ndarray, validation: Part
    ) -> "Decoder":
        """Each readout is calibrated alone. An average of several needs thresholds of its own."""
        if (cheaper := readouts[0].head.calibrated_as(task)) is not task:
            return replace(cls.fit(cheaper, readouts, outputs, validation), task=task)
        decoder = cls(task, [_fitted(task, each, outputs, validation) for each in readouts], {})
        if len(decoder._averaged) == 1 or readouts[0].calibrations is not None:
            return decoder
        answering = partial(decoder._answers_in, outputs)
        fitted = decoder.head.calibrate(task, answering, validation)
        deciding = {name: each for name, each in fitted.items() if each.threshold}
        return replace(decoder, after_averaging=deciding)

    @property
    def head(self) -> Task:
        return self.readouts[0].head

    @property
    def gives_probabilities(self) -> bool:
        calibrations = (self.readouts[0].calibrations or {}).values()
        is_fitted = any(calibration.logistic for calibration in calibrations)
        return is_fitted and self.head.gives_probabilities(self.task)

    @property
    def has_raw_scores(self) -> bool:
        """Whether its scores are on a scale of their own, and not between 0 and 1."""
        calibrations = (self.readouts[0].calibrations or {}).values()
        return not all(calibration.logistic for calibration in calibrations)

    @property
    def thresholds(self) -> list[float]:
        calibrations = self.after_averaging or self.readouts[0].calibrations or {}
        chosen = [value for each in calibrations.values() for value in each.threshold or ()]
        return chosen or [0.5]

    @property
    def other_tasks(self) -> dict[str, Task]:
        """By its name in `also`, the task that scores each of the other answers."""
        others = {other.name: other for other in self.head.others_scored(self.task)}
        return others | {readout.alias: self.task for readout in self.readouts if readout.alias}

    def answers(self, outputs: np.ndarray, panel: Panel = None) -> dict[str, Answer]:
        members = [
            (each.weight, _answers(self.task, each, outputs, panel)) for each in self._averaged
        ]
        answers = dict(members[0][1])
        for name, answer in answers.items() if len(members) > 1 else ():
            shared = [(weight, own[name].outputs) for weight, own in members if name in own]
            weights, values = zip(*shared, strict=True)
            mean = np.average(values, axis=0, weights=weights)
            answers[name] = answer.task.answer(mean, self.after_averaging.get(name))
        for readout in self.readouts:
            if readout.alias:
                answers[readout.alias] = _answers(self.task, readout, outputs, panel)[
                    self.task.name
                ]
            elif readout.is_auxiliary and (own := readout.head.own_task).name not in answers:
                answers[own.name] = _answers(own, readout, outputs, panel)[own.name]
        return answers

    def predictions(self, outputs: np.ndarray, panel: Panel = None) -> list[Prediction]:
        """Those for the task, each with its text's other answers in `also`."""
        others = {name: each.predictions() for name, each in self.answers(outputs, panel).items()}
        return [
            replace(prediction, also={name: others[name][row] for name in others})
            for row, prediction in enumerate(others.pop(self.task.name))
        ]

    def for_panels(self, outputs: np.ndarray, panels: Sequence[Panel] | None) -> list[Prediction]:
        """Each item for a panel of its own, or all for the usual one."""
        rows_of: dict[Panel, list[int]] = defaultdict(list)
        for row, panel in enumerate(panels or [None] * len(outputs)):
            rows_of[panel].append(row)
        by_row: dict[int, Prediction] = {}
        for panel, rows in rows_of.items():
            by_row.update(zip(rows, self.predictions(outputs[rows], panel), strict=True))
        return [by_row[row] for row in range(len(outputs))]

    def to_json(self) -> dict[str, Any]:
        return {
            "readouts": [_to_json(readout.calibrations or {}) for readout in self.readouts],
            "after_averaging": _to_json(self.after_averaging),
        }

    @classmethod
    def from_json(cls, task: Task, readouts: Sequence[Readout], stored: Any) -> "Decoder":
        pairs = zip(readouts, map(_from_json, stored["readouts"]), strict=True)
        fitted = [replace(readout, calibrations=calibrations) for readout, calibrations in pairs]
        return cls(task, fitted, _from_json(stored["after_averaging"]))

    @property
    def _averaged(self) -> list[Readout]:
        return [readout for readout in self.readouts if not (readout.alias or readout.is_auxiliary)]

    def _answers_in(self, outputs: np.ndarray, rows: np.ndarray, panel: Panel) -> dict[str, Answer]:
        return self.answers(outputs[rows], panel)


def _answers(task: Task, readout: Readout, outputs: np.ndarray, panel: Panel) -> dict[str, Answer]:
    return readout.head.answers(
        task, outputs[:, readout.columns], readout.calibrations or {}, panel
    )


def _fitted(task: Task, readout: Readout, outputs: np.ndarray, validation: Part) -> Readout:
    if readout.calibrations is not None:
        return readout

    def answering(rows: np.ndarray, panel: Panel) -> dict[str, Answer]:
        return _answers(task, readout, outputs[rows], panel)

    return replace(readout, calibrations=readout.head.calibrate(task, answering, validation))


def _to_json(calibrations: Calibrations) -> dict[str, Any]:
    return {name: asdict(calibration) for name, calibration in calibrations.items()}


def _from_json(stored: dict[str, Any]) -> Calibrations:
    return {name: Calibration(**calibration) for name, calibration in stored.items()}

"""Decode any model's raw outputs into predictions: calibrate, average and threshold them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dissensus.data.corpus import Subset
from dissensus.estimators.base import OutputSlice
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.readout import Calibrations, Readout
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Answer, Panel, Task


def averaged(
    answers: Sequence[Answer],
    calibration: Calibration | None,
    weights: Sequence[float] | None = None,
) -> Answer:
    """Average answers in log-odds. Without `calibration`, their thresholds are averaged too."""
    thresholds = [each.calibration.threshold for each in answers if each.calibration.threshold]
    between = Calibration(threshold=np.mean(thresholds, axis=0).tolist() if thresholds else None)
    mean = np.average([each.outputs for each in answers], axis=0, weights=weights)
    return answers[0].task.answer(mean, calibration or between)


@dataclass(frozen=True)
class Decoder:
    """The calibration of each slice of a model's outputs, which turns them into predictions."""

    task: Task
    slices: list[OutputSlice]  # the first is the main one
    after_averaging: Calibrations  # applied to the mean, if several slices are averaged
    threshold: float | None = None  # overrides the fitted thresholds of the task's answer

    @classmethod
    def fit(
        cls, task: Task, slices: Sequence[OutputSlice], outputs: np.ndarray, validation: Subset
    ) -> "Decoder":
        """Calibrate each slice on validation, then fit thresholds for the slices' average."""
        if (cheaper := slices[0].readout.calibrated_as(task)) is not task:
            return replace(cls.fit(cheaper, slices, outputs, validation), task=task)
        fitted = list(slices)
        for number, each in enumerate(slices):
            if each.calibrations is None:
                calibrations = cls(task, [each], {})._calibrate(outputs, validation)
                fitted[number] = replace(each, calibrations=calibrations)
        decoder = cls(task, fitted, {})
        if len(decoder._averaged) == 1 or slices[0].calibrations is not None:
            return decoder
        of_mean = decoder._calibrate(outputs, validation)
        return cls(task, fitted, {name: each for name, each in of_mean.items() if each.threshold})

    @property
    def readout(self) -> Readout:
        return self.slices[0].readout

    @property
    def gives_probabilities(self) -> bool:
        is_fitted = any(calibration.logistic for calibration in self._calibrations)
        return is_fitted and self.readout.gives_probabilities(self.task)

    @property
    def has_raw_scores(self) -> bool:
        """Whether the scores are unbounded, as a word scorer's are."""
        return not all(calibration.logistic for calibration in self._calibrations)

    @property
    def thresholds(self) -> list[float]:
        return [value for each in self._calibrations for value in each.threshold or ()] or [0.5]

    @property
    def other_tasks(self) -> dict[str, Task]:
        """The task that scores each of the other predictions, by its name in `also`."""
        others = {other.name: other for other in self.readout.others_scored(self.task)}
        return others | {each.alias: self.task for each in self.slices if each.alias}

    @property
    def auxiliary_tasks(self) -> dict[str, Task]:
        """The task of each auxiliary head, by name."""
        tasks = (each.readout.own_task for each in self.slices if each.is_auxiliary)
        return {task.name: task for task in tasks}

    def answers(self, outputs: np.ndarray, panel: Panel = None) -> dict[str, Answer]:
        """Return the calibrated outputs for the task and for every other answer, by name."""
        given = [_answers(self.task, each, outputs, panel) for each in self._averaged]
        answers, weights = given[0], [each.weight for each in self._averaged]
        if len(given) > 1:
            after = self.after_averaging
            answers = {n: averaged([g[n] for g in given], after.get(n), weights) for n in answers}
        for each in self.slices:
            if each.alias:
                answers[each.alias] = _answers(self.task, each, outputs, panel)[self.task.name]
            elif each.is_auxiliary and (own := each.readout.own_task).name not in answers:
                answers[own.name] = _answers(own, each, outputs, panel)[own.name]
        if self.threshold is not None:
            main = answers[self.task.name]
            calibration = replace(main.calibration, threshold=[self.threshold])
            answers[self.task.name] = main._replace(calibration=calibration)
        return answers

    def predictions(self, outputs: np.ndarray, panel: Panel = None) -> list[Prediction]:
        """Return each text's prediction for the task, with its other predictions in `also`."""
        others = {name: each.predictions() for name, each in self.answers(outputs, panel).items()}
        return [
            replace(prediction, also={name: others[name][row] for name in others})
            for row, prediction in enumerate(others.pop(self.task.name))
        ]

    def for_panels(self, outputs: np.ndarray, panels: Sequence[Panel] | None) -> list[Prediction]:
        """Predict each item for its own panel of annotators or, with None, for the default one."""
        rows_of: dict[Panel, list[int]] = defaultdict(list)
        for row, panel in enumerate(panels or [None] * len(outputs)):
            rows_of[panel].append(row)
        by_row: dict[int, Prediction] = {}
        for panel, rows in rows_of.items():
            by_row.update(zip(rows, self.predictions(outputs[rows], panel), strict=True))
        return [by_row[row] for row in range(len(outputs))]

    def to_json(self) -> dict[str, Any]:
        return {
            "readouts": [_to_json(each.calibrations or {}) for each in self.slices],
            "after_averaging": _to_json(self.after_averaging),
        }

    @classmethod
    def from_json(cls, task: Task, slices: Sequence[OutputSlice], stored: Any) -> "Decoder":
        pairs = zip(slices, map(_from_json, stored["readouts"]), strict=True)
        fitted = [replace(each, calibrations=calibrations) for each, calibrations in pairs]
        return cls(task, fitted, _from_json(stored["after_averaging"]))

    @property
    def _averaged(self) -> list[OutputSlice]:
        return [each for each in self.slices if not (each.alias or each.is_auxiliary)]

    @property
    def _calibrations(self) -> list[Calibration]:
        """The last calibrations applied to the task's answer."""
        return list((self.after_averaging or self.slices[0].calibrations or {}).values())

    def _calibrate(self, outputs: np.ndarray, validation: Subset) -> Calibrations:
        return self.readout.calibrate(
            self.task, lambda rows, panel: self.answers(outputs[rows], panel), validation
        )


def _answers(task: Task, part: OutputSlice, outputs: np.ndarray, panel: Panel) -> dict[str, Answer]:
    return part.readout.answers(task, outputs[:, part.columns], part.calibrations or {}, panel)


def _to_json(calibrations: Calibrations) -> dict[str, Any]:
    return {name: asdict(calibration) for name, calibration in calibrations.items()}


def _from_json(stored: dict[str, Any]) -> Calibrations:
    return {name: Calibration(**calibration) for name, calibration in stored.items()}

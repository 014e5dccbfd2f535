"""An ensemble's run, from its members' stored predictions. No data is read again."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import yaml

from dissensus.errors import DissensusError
from dissensus.files import remove, write_jsonl, write_text
from dissensus.kinds.task import Calibrations, Task
from dissensus.models import store
from dissensus.models.decoder import Decoder
from dissensus.models.ensemble import Ensemble, Scales, mean_outputs, raw_scores
from dissensus.runs import evaluation
from dissensus.runs.card import model_card
from dissensus.runs.folder import RunFolder
from dissensus.runs.members import Member, Opinions, evaluation_opinions, validation_opinions
from dissensus.runs.record import RunRecord
from dissensus.scoring.calibration import Calibration
from dissensus.scoring.lines import Line

NAME = "ensemble"
FROM_MEMBERS = {  # the fields of a record that all the members share
    *("task", "data", "source", "metric", "sample", "fingerprint"),
    *("trivial", "guesses", "classes", "counts", "versions"),
}


@dataclass(frozen=True)
class Average:
    """How one fold's opinions become the ensemble's."""

    task: Task
    others: list[Task]
    scales: Scales
    calibrations: Calibrations

    @classmethod
    def fit(cls, ensemble: Ensemble, validation: Sequence[Opinions]) -> Self:
        """A validation text that train holds too is one that the members have learnt."""
        unseen = [item for item in validation if not any("in_train" in x.about for x in item)]
        if not unseen:
            raise DissensusError(
                "These runs share no validation item whose text none of them learnt from, so "
                "their average cannot be calibrated. Keep validation's texts out of train."
            )
        task, [readout] = ensemble.task, ensemble.readouts()
        scales = [
            _scale(task, lines) if member.decoder.has_raw_scores else None
            for member, lines in zip(ensemble.members, zip(*unseen, strict=True), strict=True)
        ]
        others = readout.head.others_scored(task)
        calibrations = {task.name: _calibration(task, unseen, scales)}
        for other in others:
            answers = [_about(other, item) for item in unseen]
            calibrations[other.name] = _calibration(other, answers, scales)
        return cls(task, others, scales, calibrations)

    def line(self, item: Opinions) -> Line:
        also = {other.name: self._answer(other, _about(other, item)) for other in self.others}
        return replace(self._answer(self.task, item), also=also)

    def _answer(self, task: Task, item: Opinions) -> Line:
        task = task.for_score(item[0].score)
        mean = mean_outputs(task, [[line.score] for line in item], self.scales)
        [prediction] = task.answer(mean, self.calibrations[task.name]).predictions()
        return replace(item[0], predicted=prediction.predicted, score=prediction.score)


def write_ensemble(members: Sequence[Member], folder: RunFolder) -> RunRecord:
    models = [store.load(member.folder) for member in members]
    ensemble = Ensemble.of(models, scales=())
    validated = validation_opinions(members)
    averages = [
        Average.fit(ensemble, [item for item in validated if item[0].fold == fold])
        for fold in range(members[0].record.settings["folds"] or 1)
    ]
    lines, validation = (
        [averages[item[0].fold].line(item) for item in items]
        for items in (evaluation_opinions(members), validated)
    )
    ensemble.scales, [readout] = averages[0].scales, ensemble.readouts()
    decoder = Decoder(ensemble.task, [replace(readout, calibrations=averages[0].calibrations)], {})
    record = _record(members, decoder, lines, validation)
    path, first = folder.path, members[0].folder
    with folder.locked():
        folder.write(record.model_copy(update={"status": "running"}))
        store.save(
            replace(models[0], name=NAME, estimator=ensemble, decoder=decoder), path / "model"
        )
        write_jsonl(path / "predictions.jsonl", (line.to_json() for line in lines))
        write_jsonl(path / "validation.jsonl", (line.to_json() for line in validation))
        write_text(path / "config.yaml", yaml.safe_dump(_config(members), sort_keys=False))
        card = model_card(record, ensemble.task, models[0].fields, lines)
        write_text(path / "model" / "README.md", card)
        remove(path / "report.html")
        remove(path / "groups.jsonl")
        if (first / "groups.jsonl").is_file():
            shutil.copyfile(first / "groups.jsonl", path / "groups.jsonl")
        if record.trivial:
            shutil.copyfile(first / "trivial.jsonl", path / "trivial.jsonl")
        folder.write_checksums()
        folder.write(record)
    return record


def _about(other: Task, item: Opinions) -> Opinions:
    return tuple(line.also[other.name] for line in item)


def _scale(task: Task, lines: Sequence[Line]) -> Calibration:
    """From a scorer's scale to log-odds. Calibration pulls towards a slope of 1, hence z-scores."""
    scores = raw_scores([line.score for line in lines])
    mean, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-9
    targets = task.targets([line.gold for line in lines])
    fitted = task.fit_calibration((scores - mean) / spread, targets)
    slope = np.array(fitted.slope) / spread
    return Calibration(slope.tolist(), (np.array(fitted.intercept) - slope * mean).tolist())


def _calibration(task: Task, items: Sequence[Opinions], scales: Scales) -> Calibration:
    labelled = [item for item in items if item[0].gold is not None]
    if task.link is None or not labelled:
        return Calibration()
    task = task.for_score(labelled[0][0].score)
    scores = [[line.score for line in lines] for lines in zip(*labelled, strict=True)]
    targets = task.targets([item[0].gold for item in labelled])
    return task.fit_calibration(mean_outputs(task, scores, scales), targets)


def _record(
    members: Sequence[Member], decoder: Decoder, lines: list[Line], validation: list[Line]
) -> RunRecord:
    """Its cost is that of training the members."""
    records, task = [member.record for member in members], decoder.task
    first = records[0]
    names = [member.name for member in members]
    trained_runs = sorted(name for member in members for name in member.trained_runs)
    record = RunRecord(
        **first.model_dump(include=FROM_MEMBERS),
        status="finished",
        model=NAME,
        settings={
            "task": task.name,
            "model": NAME,
            "version": 1,
            "folds": first.settings["folds"],
            "heads": {task.name: first.settings["heads"][task.name]},
            "members": "+".join(sorted(name[-8:] for name in names)),
        },
        probabilities=decoder.gives_probabilities,
        details={"members": names, "trained_runs": trained_runs, "thresholds": decoder.thresholds},
        seconds=round(sum(r.seconds for r in records), 1),
        peak_memory_mb=max(r.peak_memory_mb for r in records),
    )
    evaluation.fill_in(record, task, decoder.other_tasks, lines, validation)
    return record


def _config(members: Sequence[Member]) -> dict[str, Any]:
    """With the first member's data, where `export` looks for the validation texts."""
    first = members[0]
    return {
        "task": first.record.task,
        "model": NAME,
        "members": [str(member.folder) for member in members],
        "folds": first.record.settings["folds"],
        "data": RunFolder(first.folder).data_keys(),
    }

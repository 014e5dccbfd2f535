"""Build an ensemble's run from its members' stored predictions, without reading the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.decoder import Decoder, averaged
from dissensus.experiments.card import model_card
from dissensus.experiments.compare.results import read_result
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord
from dissensus.experiments.results import Results
from dissensus.output import Output
from dissensus.serving.ensembles.estimator import Ensemble, Scales, from_scores, raw_scores
from dissensus.serving.ensembles.members import (
    Member,
    MemberPredictions,
    evaluation_predictions,
    validation_predictions,
)
from dissensus.tasks.readout import Calibrations
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Answer, Task

NAME = "ensemble"
FROM_MEMBERS = {  # the fields of a record that all the members share
    *("task", "data", "source", "metric", "sample", "fingerprint"),
    *("format", "guesses", "counts", "versions", "integer_ids"),
}


@dataclass(frozen=True)
class Average:
    """The calibrations that turn the members' predictions in one fold into the ensemble's."""

    task: Task
    others: list[Task]
    scales: Scales
    calibrations: Calibrations

    @classmethod
    def fit(cls, ensemble: Ensemble, validation: Sequence[MemberPredictions]) -> Self:
        """Fit on the validation items whose texts no member was trained on."""
        unseen = [item for item in validation if not any("in_train" in x.about for x in item)]
        if not unseen:
            raise DissensusError(
                "These runs share no validation item whose text none of them learnt from, so "
                "their average cannot be calibrated. Keep validation's texts out of train."
            )
        task = ensemble.task
        scales = [
            _scale(task, lines) if member.decoder.has_raw_scores else None
            for member, lines in zip(ensemble.members, zip(*unseen, strict=True), strict=True)
        ]
        others = ensemble.slices()[0].readout.others_scored(task)
        calibrations = {task.name: _calibration(task, unseen, scales)}
        for other in others:
            answers = [_answers_for(other, item) for item in unseen]
            calibrations[other.name] = _calibration(other, answers, scales)
        return cls(task, others, scales, calibrations)

    def line(self, item: MemberPredictions) -> ScoredPrediction:
        also = {other.name: self._answer(other, _answers_for(other, item)) for other in self.others}
        return replace(self._answer(self.task, item), also=also)

    def _answer(self, task: Task, item: MemberPredictions) -> ScoredPrediction:
        [prediction] = _mean(task, [item], self.scales, self.calibrations[task.name]).predictions()
        return replace(item[0], predicted=prediction.predicted, score=prediction.score)


def write_ensemble(members: Sequence[Member], output: Output, name: str | None) -> RunRecord:
    models = [store.load(member.folder) for member in members]
    ensemble = Ensemble.of(models, scales=())
    validated = validation_predictions(members)
    averages = [
        Average.fit(ensemble, [item for item in validated if item[0].fold == fold])
        for fold in range(members[0].record.settings["folds"] or 1)
    ]
    lines, validation = (
        [averages[item[0].fold].line(item) for item in items]
        for items in (evaluation_predictions(members), validated)
    )
    ensemble.scales = averages[0].scales
    decoder = Decoder(ensemble.task, ensemble.slices(), averages[0].calibrations)
    first = RunFolder(members[0].folder)
    trivial = first.lines("trivial") if members[0].record.trivial else []
    groups = first.rows("groups") if (first.path / "groups.jsonl").is_file() else []
    results = Results(ensemble.task, decoder.other_tasks, lines, validation, trivial, groups)
    record = _record(members, decoder, name)
    results.add_to(record)
    if trivial:  # a member from an earlier release may hold the wrong constant's score
        record.trivial[record.metric] = read_result(first.path).trivial(record.metric).value
    known = [model.learnt for model in models if model.learnt is not None]
    learnt = frozenset[str]().union(*known) if len(known) == len(models) else None
    model = replace(models[0], name=NAME, estimator=ensemble, decoder=decoder, learnt=learnt)
    card = model_card(record, ensemble.task, model.fields, lines)
    results.write_run(output, record, model, _config(members), card)
    return record


def _answers_for(other: Task, item: MemberPredictions) -> MemberPredictions:
    return tuple(line.also[other.name] for line in item)


def _scale(task: Task, lines: Sequence[ScoredPrediction]) -> Calibration:
    """Fit the map from a scorer's raw scores to log-odds.

    The scores are standardised first, because calibration is regularised towards a slope of 1.
    """
    scores = raw_scores([line.score for line in lines])
    mean, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-9
    targets = task.targets([line.gold for line in lines])
    fitted = task.fit_calibration((scores - mean) / spread, targets)
    slope = np.array(fitted.slope) / spread
    return Calibration(slope.tolist(), (np.array(fitted.intercept) - slope * mean).tolist())


def _calibration(task: Task, items: Sequence[MemberPredictions], scales: Scales) -> Calibration:
    labelled = [item for item in items if item[0].gold is not None]
    if task.link is None or not labelled:
        return Calibration()
    mean = _mean(task, labelled, scales, None)
    return mean.task.fit_calibration(mean.outputs, mean.task.targets([i[0].gold for i in labelled]))


def _mean(
    task: Task, items: Sequence[MemberPredictions], scales: Scales, calibration: Calibration | None
) -> Answer:
    task = task.for_score(items[0][0].score)
    members = zip(zip(*items, strict=True), scales, strict=True)
    answers = [from_scores(task, [line.score for line in lines], scale) for lines, scale in members]
    return averaged(answers, calibration)


def _record(members: Sequence[Member], decoder: Decoder, name: str | None) -> RunRecord:
    """Return the ensemble's record. Its time and memory are those of training the members."""
    records, task = [member.record for member in members], decoder.task
    first = records[0]
    names = [member.name for member in members]
    trained_runs = sorted(name for member in members for name in member.trained_runs)
    return RunRecord(
        **first.model_dump(include=FROM_MEMBERS),
        status="finished",
        name=name,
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


def _config(members: Sequence[Member]) -> dict[str, Any]:
    """Return config.yaml's content. `export` needs its `data` to find the validation texts."""
    first = members[0]
    return {
        "task": first.record.task,
        "model": NAME,
        "members": [str(member.folder) for member in members],
        "folds": first.record.settings["folds"],
        "data": RunFolder(first.folder).data_keys(),
    }

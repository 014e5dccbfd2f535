"""`dissensus.ensemble`, which builds a run from its members' stored predictions."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.decoder import Decoder, averaged
from dissensus.experiments.card import model_card
from dissensus.experiments.compare.results import read_result
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord
from dissensus.experiments.results import Results
from dissensus.experiments.run import Run, announce
from dissensus.output import Output, model_output
from dissensus.serving.ensembles.estimator import Ensemble, from_scores
from dissensus.serving.ensembles.members import Member, check_members, is_ensemble, read_members
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Answer, Task

Folder = str | os.PathLike[str]
Item = Sequence[ScoredPrediction]  # each member's prediction for one item

SHARED_FIELDS = {  # of a run's record
    *("task", "data", "source", "metric", "sample", "fingerprint"),
    *("format", "guesses", "counts", "versions", "integer_ids"),
}


def ensemble(
    runs: Folder | Iterable[Folder], out: Folder, *, name: str | None = None, quiet: bool = False
) -> Run:
    """Average runs of one task on the same splits, calibrate on validation, and write a run.

    `runs` are runs, their folders, or a folder that holds them. Reports call it `name`.

    >>> import dissensus
    >>> runs = [dissensus.train(seed=seed, quiet=True) for seed in (1, 2)]  # doctest: +SKIP
    >>> dissensus.ensemble(runs, "both").metrics["f1"]  # doctest: +SKIP
    """
    with public(screen(quiet)):
        given = [runs] if isinstance(runs, str | os.PathLike) else runs
        folder = Path(out).expanduser()
        members = read_members([Path(run).expanduser() for run in given], folder)
        output = model_output(folder, is_ensemble(folder), [member.folder for member in members])
        check_members(members)
        metric = members[0].record.metric
        if any(member.record.metric != metric for member in members):
            progress.warn(
                f"These runs have different metrics. The ensemble is calibrated for {metric}, that "
                f"of {members[0].folder}. For another, name its run first."
            )
        _write(members, output, name)
        rows = [
            (m.folder.name, m.record.metrics.get(metric, ""), m.record.validation.get(metric, ""))
            for m in members
        ]
        progress.listener().table([f"{metric} of each member", "evaluation", "validation"], rows)
        return announce(folder)


class Average:
    """One fold's calibrated mean, fitted on the validation texts that no member trained on."""

    def __init__(self, model: Ensemble, validation: Iterable[Item]) -> None:
        unseen = [item for item in validation if not any("in_train" in x.about for x in item)]
        if not unseen:
            raise DissensusError(
                "Every validation text that these runs share is also a training text, so their "
                "average cannot be calibrated. Keep the validation texts out of train."
            )
        self.task, self.others = model.task, model.slices()[0].readout.others_scored(model.task)
        self.scales = [
            _raw_score_scale(self.task, lines) if member.decoder.has_raw_scores else None
            for member, lines in zip(model.members, zip(*unseen, strict=True), strict=True)
        ]
        self.calibrations = {t.name: self._fit(t, unseen) for t in (self.task, *self.others)}

    def __call__(self, item: Item) -> ScoredPrediction:
        lines = {}
        for task in (self.task, *self.others):
            [mean] = self._mean(task, [item], self.calibrations[task.name]).predictions()
            first = _line_for(task, item[0])
            lines[task.name] = replace(first, predicted=mean.predicted, score=mean.score)
        return replace(lines.pop(self.task.name), also=lines)

    def _fit(self, task: Task, items: Sequence[Item]) -> Calibration:
        labelled = [item for item in items if _line_for(task, item[0]).gold is not None]
        if task.link is None or not labelled:
            return Calibration()
        task, outputs, _ = self._mean(task, labelled, None)
        gold = [_line_for(task, item[0]).gold for item in labelled]
        return task.fit_calibration(outputs, task.targets(gold))

    def _mean(self, task: Task, items: Sequence[Item], calibration: Calibration | None) -> Answer:
        scores = [[_line_for(task, x).score for x in lines] for lines in zip(*items, strict=True)]
        task, members = task.for_score(scores[0][0]), zip(scores, self.scales, strict=True)
        return averaged([from_scores(task, own, scale) for own, scale in members], calibration)


def _line_for(task: Task, line: ScoredPrediction) -> ScoredPrediction:
    return line.also.get(task.name, line)


def _raw_score_scale(task: Task, lines: Sequence[ScoredPrediction]) -> Calibration:
    """Fit the map from a word scorer's unbounded scores to log-odds."""
    scores = np.reshape([line.score for line in lines], (len(lines), -1))
    mean, sd = scores.mean(axis=0), scores.std(axis=0) + 1e-9
    # The scores are standardised, because calibration is regularised towards a slope of 1.
    fitted = task.fit_calibration((scores - mean) / sd, task.targets([x.gold for x in lines]))
    slope = np.array(fitted.slope) / sd
    return Calibration(slope.tolist(), (np.array(fitted.intercept) - slope * mean).tolist())


def _write(members: Sequence[Member], output: Output, name: str | None) -> RunRecord:
    models, first = [store.load(member.folder) for member in members], RunFolder(members[0].folder)
    estimator, folds = Ensemble.of(models), members[0].record.settings["folds"]
    by_id = [{(line.fold, line.id): line for line in member.validation} for member in members]
    shared = [[own[key] for own in by_id] for key in by_id[0] if all(key in own for own in by_id)]
    averages = [
        Average(estimator, (item for item in shared if item[0].fold == fold))
        for fold in range(folds or 1)
    ]
    evaluation = zip(*(member.evaluation for member in members), strict=True)
    lines = [averages[item[0].fold](item) for item in evaluation]
    validation = [averages[item[0].fold](item) for item in shared]
    task, estimator.scales = estimator.task, averages[0].scales
    decoder = Decoder(task, estimator.slices(), averages[0].calibrations)

    trivial = first.lines("trivial") if members[0].record.trivial else []
    groups = first.rows("groups") if (first.path / "groups.jsonl").is_file() else []
    results = Results(task, decoder.other_tasks, lines, validation, trivial, groups)
    record = _record(members, decoder, name)
    results.add_to(record)
    if trivial:  # a member from an earlier release may hold the wrong constant's score
        record.trivial[record.metric] = read_result(first.path).trivial(record.metric).value

    known = [model.learnt for model in models if model.learnt is not None]
    learnt = frozenset[str]().union(*known) if len(known) == len(models) else None
    model = replace(models[0], name="ensemble", estimator=estimator, decoder=decoder, learnt=learnt)
    paths = [str(member.folder) for member in members]
    config = {"task": task.name, "model": model.name, "members": paths, "folds": folds}
    config["data"] = first.data_keys()  # `export` reads the validation texts again
    results.write_run(output, record, model, config, model_card(record, task, model.fields, lines))
    return record


def _record(members: Sequence[Member], decoder: Decoder, name: str | None) -> RunRecord:
    """Return the ensemble's record. Its time and memory are those of training the members."""
    first, names = members[0].record, [member.name for member in members]
    trained_runs = sorted(name for member in members for name in member.trained_runs)
    return RunRecord(
        **first.model_dump(include=SHARED_FIELDS),
        status="finished",
        name=name,
        model="ensemble",
        settings={
            "task": first.task,
            "model": "ensemble",
            "version": 1,
            "folds": first.settings["folds"],
            "heads": {first.task: first.settings["heads"][first.task]},
            "members": "+".join(sorted(name[-8:] for name in names)),
        },
        probabilities=decoder.gives_probabilities,
        details={"members": names, "trained_runs": trained_runs, "thresholds": decoder.thresholds},
        seconds=round(sum(member.record.seconds for member in members), 1),
        peak_memory_mb=max(member.record.peak_memory_mb for member in members),
    )

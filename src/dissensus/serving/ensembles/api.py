"""`dissensus.ensemble`, which builds a run from its members' stored predictions."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.estimators.decoder import Decoder, averaged
from dissensus.experiments.compare.results import read_result, read_results
from dissensus.experiments.evaluation import Results, model_card
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.identity import folder_name
from dissensus.experiments.record import RunRecord
from dissensus.experiments.run import Run, announce
from dissensus.files import read_json, reading
from dissensus.output import Output, model_output
from dissensus.serving.ensembles.estimator import Ensemble, from_scores
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.scoring.calibration import Calibration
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
        members = _read_members([Path(run).expanduser() for run in given], folder)
        output = model_output(folder, _is_ensemble(folder), [member.folder for member in members])
        _check_members(members)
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


class Member:
    """A finished run, with its stored predictions."""

    def __init__(self, path: Path) -> None:
        run = RunFolder(path)
        self.folder, self.record = path, run.record()
        self.evaluation, self.validation = run.lines(), run.lines("validation")
        # The name that training gave the run, even if its folder has been renamed since.
        self.name = folder_name(self.record.settings, self.record.data, self.record.fingerprint)
        # The names of its own members if it is an ensemble, and otherwise its own.
        self.trained_runs = set(self.record.details.get("trained_runs", [self.name]))


def _is_ensemble(folder: Path) -> bool:
    """Return whether a folder holds an ensemble. Either file suffices, in case one is damaged."""
    for file in (folder / "run.json", folder / "model" / "model.json"):
        with suppress(Damaged, NotADirectoryError), reading(file):
            return read_json(file)["model"] == "ensemble"
    return False


def _read_members(paths: list[Path], out: Path) -> list[Member]:
    """Read the runs under `paths`, leaving out ensembles unless they are named directly."""
    for path in paths:
        if path.is_dir() and not any(path.rglob("run.json")):
            raise DissensusError(f"{path} holds no run. Name run folders, or their parent.")
    results, skipped = read_results(paths)
    named = {path.resolve() for path in paths}

    def is_member(folder: Path) -> bool:
        is_earlier = folder.resolve() == out.resolve() or _is_ensemble(folder)
        return folder.resolve() in named or not is_earlier

    for run, reason in skipped:
        if is_member(Path(run)):
            raise DissensusError(f"{run} cannot be a member. {reason}")
    for result in results:
        if not is_member(result.folder) and result.folder.resolve() != out.resolve():
            progress.say(f"Leaving out {result.folder}, which is an ensemble itself.")
    return [Member(result.folder) for result in results if is_member(result.folder)]


def _check_members(members: list[Member]) -> None:
    """Raise unless the members are two or more different runs of one task on the same splits."""
    if len(members) < 2:
        found = f"only {members[0].folder}" if members else "none"
        raise DissensusError(
            f"An ensemble needs two runs or more, and {found} was found. "
            "Train another, with a different seed or model."
        )
    if members[0].record.scored_task().tags_tokens:
        raise DissensusError(
            f"{members[0].folder} is a span tagger. Taggers cannot be averaged, because a run "
            "stores no scores for unmarked words. Choose one on validation with compare."
        )
    for first, second in combinations(members, 2):
        if problem := _conflict(first, second):
            raise DissensusError(f"{first.folder} and {second.folder} {problem}")


def _conflict(first: Member, second: Member) -> str | None:
    """Return why two runs cannot be averaged, as the rest of a sentence about both."""
    tasks = [member.record.scored_task() for member in (first, second)]
    folds = [member.record.settings["folds"] for member in (first, second)]
    items = [[(line.fold, line.id) for line in member.evaluation] for member in (first, second)]
    leak = "so one may have trained on the other's evaluation items. Use the same data and splits."
    if len({(task.name, task.kind, task.column, task.view) for task in tasks}) > 1:
        one, other = (f"answers {task.name} ({task.kind}, from {task.column})" for task in tasks)
        return f"have different tasks: one {one}, and one {other}. Name runs of one task."
    if first.record.fingerprint != second.record.fingerprint:
        return f"come from different data, or from data that is split or read differently, {leak}"
    if folds[0] != folds[1]:
        return f"have folds={folds[0]} and folds={folds[1]}, {leak}"
    if items[0] != items[1]:
        return f"were evaluated on different items, {leak}"
    if shared := first.trained_runs & second.trained_runs:
        return f"both hold {min(shared)}, which would count twice. Name the ensemble's members."
    return None


class Average:
    """Average the members' predictions in one fold, calibrating on unseen validation texts."""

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


def _write(members: Sequence[Member], output: Output, name: str | None) -> None:
    """Average and calibrate the members' stored predictions, and write them as a run."""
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
    config["data"] = first.config()["data"]  # `export` reads the validation texts again
    results.write_run(output, record, model, config, model_card(record, task, model.fields, lines))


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

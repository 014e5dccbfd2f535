"""`dissensus.train`, and the `Run` that it returns."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.composition import compose_settings, nested
from dissensus.config.data import DataSettings
from dissensus.config.groups import corpus_of_task
from dissensus.config.schema import Settings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.data.views import read_texts, read_view
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.estimators.registry import MODELS, imported
from dissensus.experiments import summary
from dissensus.experiments.checks import check_settings
from dissensus.experiments.compare.report import PAGE, Report
from dissensus.experiments.experiment import Experiment, names_of
from dissensus.experiments.folder import RERUN, RunFolder
from dissensus.experiments.heads import read_history
from dissensus.experiments.identity import folder_name
from dissensus.experiments.record import RunRecord
from dissensus.files import reading, write_json
from dissensus.output import Output
from dissensus.readers.load import read as read_votes

Reader = Callable[[DataSettings], Corpus]


@dataclass(frozen=True)
class Run:
    """A finished run, as `train` returns it. `Run("folder")` opens one.

    Any function that takes the path of a run's folder also takes a `Run`.
    """

    folder: Path

    def __post_init__(self) -> None:
        folder = Path(self.folder).expanduser()
        inside = [] if (folder / "run.json").is_file() else sorted(folder.glob("[!.]*/run.json"))
        object.__setattr__(self, "folder", inside[0].parent if len(inside) == 1 else folder)
        if not RunFolder(self.folder).has_begun:
            several = inside and f"It holds {len(inside)} runs, such as {inside[0].parent}."
            hint = several or "Training prints its path."
            raise DissensusError(f"{folder} is not a run folder. {hint}")

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics on the evaluation split, with the headline metric first."""
        with public():
            return RunFolder(self.folder).record().metrics

    @property
    def validation(self) -> dict[str, float]:
        """The metrics on the validation split. Use these to choose among runs."""
        with public():
            return RunFolder(self.folder).record().validation

    @cached_property
    def history(self) -> pd.DataFrame:
        """The values logged in training, with `fold`, `stage`, `epoch`, `step` and `name`."""
        with public():
            return read_history(self.folder)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each evaluated item, with `id`, `text`, `fold`, `gold`, `predicted` and `score`."""
        with public():
            folder = RunFolder(self.folder)
            table = pd.DataFrame(folder.rows())
            return table.assign(id=table["id"].map(folder.record().item_id))

    @cached_property
    def model(self) -> Model:
        """The trained model, ready to predict."""
        with public():
            return store.load(self.folder)


def train(
    votes: Any = None,
    *,
    quiet: bool = False,
    callbacks: Sequence[Any] = (),
    module: type | None = None,
    **settings: Any,
) -> Run:
    """Train a model on a DataFrame, a Dataset or a path, evaluate it, and write a run folder.

    Keywords are the configuration's keys, nested as dictionaries. With `votes`, the task is
    `disagreement` unless another is named. Otherwise, `data="pcl"` selects a named corpus.
    A run that has finished already is returned as it is.

    `callbacks` are Lightning callbacks, and `module` is a subclass of `MultitaskModule` to train in
    its place. The code and the attributes of both count in the run's identity.

    >>> import dissensus
    >>> run = dissensus.train(task="soft_label", model="tfidf", quiet=True)  # the bundled sample
    >>> next(iter(run.metrics))
    'cross_entropy'
    >>> run.model.predict(["Thanks, that helps."])[0].predicted
    'fine'
    """
    with public(screen(quiet)):
        composed, read = _compose(votes, settings)
        listed = list(callbacks) if isinstance(callbacks, Sequence) else [callbacks]
        objects = {k: given for k, given in (("callbacks", listed), ("module", module)) if given}
        if objects:
            imported("training.user_callbacks:check_user_objects")(composed.model, listed, module)
        return train_once(composed, "", read, **objects)


def neural_experiment(votes: Any, settings: dict[str, Any]) -> Experiment:
    """Build the experiment for a `MultitaskDataModule`, from the arguments of `train`."""
    composed, read = _compose(votes, {"model": "multitask", **settings})
    if composed.model != "multitask" or composed.mode != "joint" or composed.members:
        fix = "Leave out model, mode and recipe=best, or call dissensus.train."
        raise DissensusError(f"A MultitaskDataModule serves one stage of model=multitask. {fix}")
    return prepare(composed, read)


def prepare(settings: Settings, read: Reader, **objects: Any) -> Experiment:
    """Check the settings, and read the corpus and every view that a trained head uses."""
    check_settings(settings)
    views = settings.views_in_use() if MODELS[settings.model].settings.has_heads else {}
    heads = [settings.heads[name] for stage in settings.plan() for name in stage.weights]
    labelled = {head.view for head in heads if head.kind != "self_supervised"}
    corpus, others = read(settings.data), {}
    for name, data in views.items():
        needs_labels = name in labelled or data.name != "votes"
        others[name] = read_view(name, data, read_corpus if needs_labels else read_texts)
    return Experiment(settings, corpus.with_others(others), **objects)


def train_once(
    settings: Settings, sweep: str = "", read: Reader = read_corpus, **objects: Any
) -> Run:
    """Train a run unless it has finished already. `sweep` is the name of its sweep, if any."""
    experiment = None
    try:
        experiment = prepare(settings, read, **objects)
        with suppress(Damaged):  # it is reported below, once the folder is locked
            if _is_done(experiment):
                return Run(experiment.folder.path)
        folds = experiment.checked_splits()
    except DissensusError as error:
        if sweep:
            _record_refusal(settings, experiment, str(error))
        raise
    folder, listener = experiment.folder, progress.listener()
    if not settings.trainer.enable_progress_bar:
        listener = listener._replace(steps=progress.no_steps)
    with folder.locked(), progress.reporting_to(listener):
        try:
            if _is_done(experiment):  # another process may have finished it meanwhile
                return Run(folder.path)
        except Damaged as damage:
            progress.warn(f"{damage.finding}, so the run is trained again.")
        summary.before_training(experiment)
        experiment.train(folds, sweep)
    return announce(folder.path)


def announce(folder: Path) -> Run:
    """Print a finished run's scores, and write its page."""
    report = Report([folder])
    summary.after_training(report.comparisons[0])
    with Output(folder).writing() as output:
        report.write_page(output)
    progress.say(f"Report: {folder / PAGE}\nRun folder: {folder}")
    return Run(folder)


def is_paths(votes: Any) -> bool:
    """Return whether the data is given as one or more paths, and not as a table in memory."""
    paths = votes if isinstance(votes, list | tuple) else [votes]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def _compose(votes: Any, settings: dict[str, Any]) -> tuple[Settings, Reader]:
    """Return the settings for `train`'s arguments, and the function that reads their data."""
    if votes is None and not isinstance(settings.get("data", ""), str | dict):
        votes = settings.pop("data")
    keys = nested(settings)
    if votes is None:
        return compose_settings(keys), read_corpus
    if not isinstance(data := keys.setdefault("data", {}), dict):
        raise DissensusError("The data is given as the first argument. Leave out data=.")
    corpus = corpus_of_task(keys["task"]) if "task" in keys else data.get("name")
    if "experiment" not in keys and corpus != "pcl":  # the data is a table of votes
        data.setdefault("name", "votes")
        keys.setdefault("task", "disagreement")
    if is_paths(votes):
        return compose_settings(keys | {"data.path": votes}), read_corpus
    composed = compose_settings(keys)
    if composed.data.name != "votes" or composed.data.path:
        raise DissensusError("A table in memory is data=votes. Leave out data and data.path.")
    return composed, lambda data: read_votes(data, votes)


def _is_done(experiment: Experiment) -> bool:
    """Return whether the run has finished. If so, bring its name and its page up to date."""
    folder, page = experiment.folder, experiment.folder.path / PAGE
    is_rerun = experiment.settings.rerun or RunFolder(folder.path / RERUN).resume_files()
    if is_rerun or not folder.finished:
        return False
    folder.check_whole()
    record = folder.record()
    with reading(folder.path / "run.json"):
        headline = record.metrics[record.metric]
    given = experiment.record.model_dump(include={"name", "published"}, exclude_none=True)
    if (renamed := record.model_copy(update=given)) != record:
        with Output(folder.path).writing() as output:
            write_json(output.file("run.json"), renamed.stored())
    if renamed != record or not (page.is_file() and b"</html>" in page.read_bytes()[-20:]):
        with Output(folder.path).writing() as output:
            Report([folder.path]).write_page(output)
        progress.say(f"Wrote {page} again.")
    progress.say(
        f"Skipping a finished run ({record.metric} {headline:.3f}); "
        f"rerun=true trains it again.\nRun folder: {folder.path}"
    )
    return True


def _record_refusal(settings: Settings, experiment: Experiment | None, reason: str) -> None:
    """Leave a failed run for a job that was refused before training, so that `compare` lists it."""
    name = folder_name(names_of(settings), settings.data.name, settings.model_dump_json())
    folder = experiment.folder if experiment else RunFolder(Path(settings.out).expanduser() / name)
    with folder.locked():
        if not folder.has_begun:
            folder.write(RunRecord(**names_of(settings), status="failed", error=reason))

"""`dissensus.train`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.composition import compose_settings, nested
from dissensus.config.data import DataSettings
from dissensus.config.groups import corpus_of_task
from dissensus.config.schema import Settings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.data.unlabelled_view import read_texts
from dissensus.data.views import read_view
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.estimators.registry import MODELS, imported
from dissensus.experiments import summary
from dissensus.experiments.checks import check_settings
from dissensus.experiments.experiment import Experiment, names_of
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.identity import folder_name
from dissensus.experiments.record import RunRecord
from dissensus.files import reading
from dissensus.readers.load import read as read_votes

if TYPE_CHECKING:
    import pandas as pd

Reader = Callable[[DataSettings], Corpus]


@dataclass(frozen=True)
class Run:
    """A finished run, as `train` returns it. `Run("folder")` opens one.

    It can stand wherever the path of its folder can.
    """

    folder: Path

    def __post_init__(self) -> None:
        folder = Path(self.folder).expanduser()
        inside = [] if (folder / "run.json").is_file() else sorted(folder.glob("[!.]*/run.json"))
        object.__setattr__(self, "folder", inside[0].parent if len(inside) == 1 else folder)
        if not RunFolder(self.folder).has_begun:
            hint = f" It holds {len(inside)} runs, such as {inside[0].parent}." if inside else ""
            raise DissensusError(
                f"{folder} is not a run folder.{hint or ' Training prints its path.'}"
            )

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics on the evaluation split, with the headline metric first."""
        with public():
            return RunFolder(self.folder).record().metrics

    @property
    def validation(self) -> dict[str, float]:
        """Like `metrics`, on the validation split. Choose among runs by these."""
        with public():
            return RunFolder(self.folder).record().validation

    @cached_property
    def history(self) -> "pd.DataFrame":
        """history.csv: a row for each `fold`, `stage`, `epoch`, `step`, `name` and `value`."""
        with public():
            return RunFolder(self.folder).history()

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """Each evaluated item, with `id`, `text`, `fold`, `gold`, `predicted` and `score`."""
        import pandas as pd

        with public():
            folder = RunFolder(self.folder)
            table = pd.DataFrame(folder.rows())
            return table.assign(id=table["id"].map(folder.record().item_id))

    @cached_property
    def model(self) -> Model:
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
    `disagreement` unless another is named. Without, `data="pcl"` and the like name a corpus.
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
        return train_once(composed, read=read, objects=_user_objects(composed, callbacks, module))


def neural_experiment(votes: Any, settings: dict[str, Any]) -> Experiment:
    """Prepare the data for `train`'s arguments, for `model=multitask`, without a run folder."""
    composed, read = _compose(votes, {"model": "multitask", **settings})
    if composed.model != "multitask" or composed.mode != "joint":
        raise DissensusError(
            "A MultitaskDataModule serves one stage of model=multitask. Leave out model and mode, "
            "or call dissensus.train."
        )
    check_settings(composed)
    return Experiment(composed, _corpus(composed, read))


def _compose(votes: Any, settings: dict[str, Any]) -> tuple[Settings, Reader]:
    """Return the settings for `train`'s arguments, and the function that reads their data."""
    if votes is None and not isinstance(settings.get("data", ""), str | dict):
        votes = settings.pop("data")
    keys = nested(settings) if votes is None else _keys_for_votes(nested(settings))
    if votes is None or is_paths(votes):
        paths = {} if votes is None else {"data.path": votes}
        return compose_settings({**keys, **paths}), read_corpus
    composed = compose_settings(keys)
    if composed.data.name != "votes" or composed.data.path:
        raise DissensusError("A table in memory is data=votes. Leave out data and data.path.")
    return composed, lambda data: read_votes(data, votes)


def _user_objects(settings: Settings, callbacks: Any, module: Any) -> dict[str, Any]:
    """Return whichever of `callbacks` and `module` were given, checked, as fields of a `Job`."""
    if not callbacks and module is None:
        return {}
    listed = list(callbacks) if isinstance(callbacks, Sequence) else [callbacks]
    imported("training.user_callbacks:check_user_objects")(settings.model, listed, module)
    return {name: given for name, given in (("callbacks", listed), ("module", module)) if given}


def train_once(
    settings: Settings,
    sweep: str = "",
    read: Reader = read_corpus,
    objects: dict[str, Any] | None = None,
) -> Run:
    """Train, unless the run is finished. In a sweep, even a refusal leaves a failed run."""
    experiment = None
    try:
        check_settings(settings)
        experiment = Experiment(settings, _corpus(settings, read), objects)
        with suppress(Damaged):  # it is named below, once the folder is ours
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
    return announce(experiment.record, folder.path)


def _corpus(settings: Settings, read: Reader) -> Corpus:
    """Read the corpus, and any other file that a trained head uses as its view."""
    views = settings.views_in_use() if MODELS[settings.model].settings.has_heads else {}
    heads = [settings.heads[name] for stage in settings.plan() for name in stage.weights]
    labelled = {head.view for head in heads if head.kind != "self_supervised"}
    corpus, others = read(settings.data), {}
    for name, data in views.items():
        needs_labels = name in labelled or data.name != "votes"
        others[name] = read_view(name, data, read_corpus if needs_labels else read_texts)
    return corpus.with_others(others)


def announce(record: RunRecord, folder: Path) -> Run:
    """Show a finished run's figures, and write its page."""
    summary.after_training(record, RunFolder(folder))
    progress.say(f"Report: {_write_report(folder)}")
    progress.say(f"Run folder: {folder}")
    return Run(folder)


def _write_report(folder: Path) -> Path:
    from dissensus.experiments.compare.report import Report

    return Report.of([folder]).write_page(folder)


def _keys_for_votes(keys: dict[str, Any]) -> dict[str, Any]:
    """Treat the user's data as a table of votes, unless the keys say that it is PCL."""
    data = keys.setdefault("data", {})
    corpus = corpus_of_task(keys["task"]) if "task" in keys else data.get("name")
    if "experiment" in keys or corpus == "pcl":
        return keys
    data.setdefault("name", "votes")
    return {"task": "disagreement", **keys}


def is_paths(votes: Any) -> bool:
    paths = votes if isinstance(votes, list | tuple) else [votes]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def _is_done(experiment: Experiment) -> bool:
    folder = experiment.folder
    if experiment.settings.rerun or not folder.finished or folder.rerun.resume_files():
        return False
    folder.check_whole()
    with reading(folder.path / "run.json"):
        record = folder.record()
        headline = record.metrics[record.metric]
    given = experiment.record.model_dump(include={"name", "published"}, exclude_none=True)
    if given != record.model_dump(include=set(given)):
        folder.update_record(**given)
        _write_report(folder.path)
    if not _is_whole_page(folder.path / "report.html"):
        progress.say(f"{_write_report(folder.path)} was missing or cut, and is written again.")
    progress.say(
        f"Skipping a finished run ({record.metric} {headline:.3f}); "
        f"rerun=true trains it again.\nRun folder: {folder.path}"
    )
    return True


def _is_whole_page(page: Path) -> bool:
    return page.is_file() and page.read_bytes().rstrip().endswith(b"</html>")


def _record_refusal(settings: Settings, experiment: Experiment | None, reason: str) -> None:
    if experiment is not None:
        folder, record = experiment.folder, experiment.record
    else:
        record = RunRecord(**names_of(settings))
        name = folder_name(names_of(settings), settings.data.name, settings.model_dump_json())
        folder = RunFolder(Path(settings.out).expanduser() / name)
    with folder.locked():
        if not folder.has_begun:
            folder.write(record.model_copy(update={"status": "failed", "error": reason}))

"""`dissensus.evaluate`, which scores a trained model on other labelled data."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.checksums import CHECKSUMS, digest
from dissensus.config.composition import data_settings, nested
from dissensus.config.data import DataSettings
from dissensus.data.corpus import Corpus, Subset
from dissensus.data.splits import own_split
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments import evaluation, summary
from dissensus.experiments.evaluation import Results
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.identity import folder_name
from dissensus.experiments.record import TRAINED_ON, RunRecord
from dissensus.experiments.run import Run, announce, is_paths
from dissensus.output import model_output
from dissensus.serving.evaluation.reading import matched, read_labelled
from dissensus.serving.loading import load, local_folder

FROM_TRAINING = {"name", "model", "recipe", "seconds", "peak_memory_mb", "versions"}


def evaluate(
    run: str | os.PathLike[str],
    votes: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    name: str | None = None,
    device: str = "auto",
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Score a run's model, or an export, on other labelled data, and write the result as a run.

    `votes` is a DataFrame, a Dataset or paths, and all of it is scored. It is read with the
    run's own `data` keys, which other keywords override. `data="pcl"` and the like name a
    corpus, whose evaluation split is scored. `out` is the new run's folder, by default under runs/.

    >>> import dissensus, pandas as pd
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> votes = pd.DataFrame({"text": ["Thanks a lot.", "You idiot."], "label": ["fine", "rude"]})
    >>> dissensus.evaluate(run, votes, quiet=True).predictions["gold"].tolist()
    ['fine', 'rude']
    """
    with public(screen(quiet)):
        data = _given_data(votes, settings)
        source = store.model_folder(local_folder(Path(run).expanduser()))
        model, path = load(source, device), store.run_folder(source)
        trained = RunFolder(path) if path else None  # None for an export, or a model's folder alone
        corpus, data = read_labelled(model, data, None if is_paths(votes) else votes)
        training = trained.record() if trained else _model_record(model, source)
        record = _record(training, corpus, data)
        record.name, record.probabilities = name or record.name, model.probabilities
        usual = Path("runs") / folder_name(record.settings, f"on-{corpus.name}", corpus.fingerprint)
        folder = usual if out is None else Path(out).expanduser()
        output = model_output(folder, _is_evaluation(folder), [path or source])
        items = corpus.whole if corpus.name == "votes" else own_split(corpus).evaluation
        part = matched(items, model, data.name)
        summary.of_corpus(corpus)
        if model.note:
            progress.say(model.note)
        if unlabelled := len(items) - len(part):
            progress.say(f"{unlabelled:,} items have no {record.task} label, and are not scored.")
        results = _score(model, trained, corpus, part, record)
        # `data` remains the training data, which `export` reads again.
        keys = trained.config()["data"] if trained else DataSettings().model_dump(mode="json")
        config = {"task": record.task, "model": str(source), "data": keys}
        config["evaluated"], readme = data.model_dump(mode="json"), source / "README.md"
        card = readme.read_text("utf-8", errors="replace") if readme.is_file() else None
        results.write_run(output, record, model, config, card)
        return announce(folder)


def _given_data(votes: Any, settings: dict[str, Any]) -> DataSettings:
    keys = nested(settings | ({"data.path": votes} if is_paths(votes) else {}))
    for key in keys.keys() - {"data"}:
        raise DissensusError(f'evaluate trains nothing, and has no use for "{key}". Drop it.')
    data = data_settings(keys)
    if votes is None and data.name == "votes" and data.path is None:
        raise DissensusError("Name the labelled files, or a corpus such as data=hs_brexit.")
    if not (votes is None or is_paths(votes) or data.name == "votes"):
        raise DissensusError("A table in memory is data=votes. Leave out data.")
    return data


def _is_evaluation(folder: Path) -> bool:
    with suppress(Damaged, NotADirectoryError):
        return TRAINED_ON in RunFolder(folder).record().settings
    return False


def _model_record(model: Model, folder: Path) -> RunRecord:
    """Return what is known about the training of a model that is not in its run folder."""
    task, files = model.task, [*folder.glob(CHECKSUMS), folder / "model.json"]
    head = {name: getattr(task, name) for name in ("column", "kind", "view", "metric")}
    known: dict[str, Any] = {"task": task.name, "model": model.name}
    settings = known | {"heads": {task.name: head}}
    return RunRecord(**known, metric=task.metric, settings=settings, fingerprint=digest(files[0]))


def _record(training: RunRecord, corpus: Corpus, data: DataSettings) -> RunRecord:
    """Start the result's record. It keeps the training settings, by which `compare` groups runs."""
    origin = f"{training.source or training.data} {training.fingerprint[:8]}".strip()
    if folds := training.settings.get("folds"):
        origin += f", the first of {folds} folds"
    return RunRecord(
        **training.model_dump(include={"task", "metric", *FROM_TRAINING}),
        status="finished",
        data=corpus.name,
        source="+".join(path.name for path in data.files()),
        sample=corpus.sample,
        fingerprint=corpus.fingerprint,
        settings={TRAINED_ON: origin, **training.settings, "folds": 0},
        guesses=corpus.whole.annotations.guesses,
        integer_ids="id" in corpus.whole.annotations.integers,
        counts=dict(corpus.counts),
        details={key: value for key, value in training.details.items() if key == "hardware"},
    )


def _score(
    model: Model, run: RunFolder | None, corpus: Corpus, part: Subset, record: RunRecord
) -> Results:
    """Predict the items of `part`, and add their metrics to the record."""
    task, stored = model.task, run.lines("validation") if run else []
    validation = [replace(line, also={}) for line in stored if not line.fold]
    # Older models store neither their validation texts nor their trivial baseline.
    seen = {*(model.learnt or ()), *(line.about.get("text_digest", "") for line in validation)}
    constants = model.constants or task.constants([x.gold for x in validation] or task.gold(part))
    outputs = model.estimator.outputs(task.texts(part))
    lines = evaluation.scored_lines(model, outputs, part)
    evaluation.describe_items(lines, task, part, seen, corpus)
    others, groups = evaluation.other_tasks(model, part), evaluation.group_labels(task, [part])
    trivial = evaluation.baseline_lines(task, constants, part)
    results = Results(task, others, lines, validation, trivial, groups)
    results.add_to(record)
    record.counts["evaluation"] = len(lines)
    record.details["thresholds"] = model.thresholds
    record.details["truncated_evaluation_texts"] = outputs.truncated
    if model.learnt is None:
        record.warnings.append(
            "This model was stored without a record of its training texts, so any that are in "
            "this data are not counted. Train it again to have them counted."
        )
    if not (model.constants or validation):
        record.warnings.append(
            "This model was stored without its trivial baseline, so the one shown is the best "
            "constant on this data, which favours the baseline. Evaluate its run folder instead."
        )
    return results

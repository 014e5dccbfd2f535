"""`dissensus.evaluate`."""

import os
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.composition import data_settings, nested
from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.data.splits import own_split
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments import summary
from dissensus.experiments.identity import folder_name
from dissensus.experiments.run import Run, announce, is_paths
from dissensus.output import model_output
from dissensus.readers.load import NO_TEXTS, lacks_texts, read_annotations
from dissensus.readers.tables import listed
from dissensus.serving.evaluation.matching import is_other_question, matched, reading_keys
from dissensus.serving.evaluation.scoring import Trained, is_evaluation, write_evaluation
from dissensus.serving.loading import load
from dissensus.serving.sharing import local_folder

Folder = str | os.PathLike[str]


def evaluate(
    run: Folder,
    votes: Any = None,
    *,
    out: Folder | None = None,
    name: str | None = None,
    device: str = "auto",
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Score a run's model, or an export, on other labelled data, and write a run of that.

    `votes` is a DataFrame, a Dataset or paths, and all of it is scored. Other keywords are the
    `data` keys; `data="pcl"` and the like name a corpus, whose evaluation split is scored.
    `out` is the new run's folder, by default one under runs/.

    >>> import dissensus, pandas as pd
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> votes = pd.DataFrame({"text": ["Thanks a lot.", "You idiot."], "label": ["fine", "rude"]})
    >>> dissensus.evaluate(run, votes, quiet=True).predictions["gold"].tolist()
    ['fine', 'rude']
    """
    with public(screen(quiet)):
        keys = nested(settings | ({"data.path": votes} if is_paths(votes) else {}))
        for key in keys.keys() - {"data"}:
            raise DissensusError(f'evaluate trains nothing, and has no use for "{key}". Drop it.')
        given = data_settings(keys)
        if votes is None and given.name == "votes" and given.path is None:
            raise DissensusError("Name the labelled files, or a corpus such as data=hs_brexit.")
        if not (votes is None or is_paths(votes) or given.name == "votes"):
            raise DissensusError("A table in memory is data=votes. Leave out data.")
        source = store.model_folder(local_folder(Path(run).expanduser()))
        trained = Trained.of(load(source, device), source)
        corpus = _read(trained.model, given, None if is_paths(votes) else votes)
        record = trained.record(corpus, given)
        record.name = name or record.name
        usual = Path("runs") / folder_name(record.settings, f"on-{corpus.name}", corpus.fingerprint)
        folder = usual if out is None else Path(out).expanduser()
        home = trained.run.path if trained.run else source
        output = model_output(folder, is_evaluation(folder), [home])
        items = corpus.whole if corpus.name == "votes" else own_split(corpus).evaluation
        part = matched(items, trained.model, given.name)
        summary.of_corpus(corpus)
        if trained.model.note:
            progress.say(trained.model.note)
        if unlabelled := len(items) - len(part):
            progress.say(f"{unlabelled:,} items have no {record.task} label, and are not scored.")
        write_evaluation(trained, corpus, part, given, record, output)
        return announce(record, folder)


def _votes(model: Model, given: DataSettings, votes: Any) -> Corpus:
    """On the model's scale, unless they answer another question altogether."""
    source, data = given.path if votes is None else votes, reading_keys(model, given)
    try:
        return Corpus.of("votes", read_annotations(source, data))
    except DissensusError as error:
        found, is_unknown, _ = str(error).partition(" is not in data.labels")
        if not is_unknown or data.labels == given.labels:
            raise
    if is_other_question(annotations := read_annotations(source, given), model):
        return Corpus.of("votes", annotations)
    raise DissensusError(
        f"{found} is none of the model's: {listed(data.labels or [])}. Rename it or, to leave "
        "its votes out, list it in data.missing."
    )


def _read(model: Model, given: DataSettings, votes: Any) -> Corpus:
    """With the fields of text that the model reads, in its order."""
    corpus = _votes(model, given, votes) if given.name == "votes" else read_corpus(given)
    if lacks_texts(corpus.whole.annotations):
        raise DissensusError(NO_TEXTS)
    fields = corpus.whole.annotations.fields
    if fields != model.fields and set(fields) == set(model.fields) and not given.columns.text:
        columns = given.columns.model_copy(update={"text": list(model.fields)})
        return _read(model, given.model_copy(update={"columns": columns}), votes)
    if len(fields) != len(model.fields):
        raise DissensusError(
            f"The model reads {listed(model.fields)}, and this data was read as {listed(fields)}. "
            f"Name a column for each with data.columns.text=[{','.join(model.fields)}]."
        )
    return corpus

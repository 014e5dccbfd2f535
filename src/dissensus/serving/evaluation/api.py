"""`dissensus.evaluate`, which scores a trained model on other labelled data."""

import os
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.composition import data_settings, nested
from dissensus.data.splits import own_split
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.experiments import summary
from dissensus.experiments.identity import folder_name
from dissensus.experiments.run import Run, announce, is_paths
from dissensus.output import model_output
from dissensus.serving.evaluation.matching import matched
from dissensus.serving.evaluation.reading import read_labelled
from dissensus.serving.evaluation.scoring import Trained, is_evaluation, write_evaluation
from dissensus.serving.loading import load, local_folder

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
        corpus, given = read_labelled(trained.model, given, None if is_paths(votes) else votes)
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

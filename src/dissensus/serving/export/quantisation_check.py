"""Check an int8 export against the float32 one, on the run's own texts."""

import os
from pathlib import Path

from dissensus import progress
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Subset
from dissensus.data.splits import splits
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.experiments.evaluation import scored_lines, text_digest
from dissensus.experiments.folder import RunFolder
from dissensus.tasks.labels.regression import Regression
from dissensus.tasks.task import Task

MAX_LOSS, MIN_AGREEMENT = 0.005, 0.99
MIN_TEXTS = 1000  # fewer could not tell 99% from 97%
MIN_TRAINING_TEXTS = 32  # to calibrate the quantisation on
SAME_NUMBER = 0.05  # two regression predictions agree within this many SDs of the labels


def items(source: Path, task: Task, path: str | os.PathLike[str] | None) -> list[Subset] | None:
    """Return a model's validation items and a sample of train, or None if they cannot be read.

    They are read from `path`, or else from where the run's data was.
    """
    try:
        with progress.reporting_to(progress.Listener()):  # training showed the reader's notes
            return _read_items(RunFolder(source.absolute().parent), task, path)
    except (DissensusError, OSError) as error:
        if path is not None:
            raise DissensusError(f"{path} cannot be used as the run's data. {error}") from None
        progress.warn(
            f"int8 is checked on the run's validation texts, which cannot be read. {error}\n"
            "The export is float32. For int8, name the run's data with --data PATH."
        )
        return None


def _read_items(run: RunFolder, task: Task, path: str | os.PathLike[str] | None) -> list[Subset]:
    if not run.has_begun:
        raise DissensusError("The model is not in its run folder.")
    record, moved = run.record(), {} if path is None else {"path": os.fspath(path)}
    corpus = read_corpus(run.data_settings().model_copy(update=moved))
    if corpus.sample and not record.sample:
        raise DissensusError("It was trained on a table in memory.")
    split = splits(corpus, record.settings["folds"])[0]
    validation, train = task.labelled(split.validation), task.labelled(split.train)
    # The data may have grown since training. Older runs stored no digests.
    pairs = enumerate(zip(validation.column("id", task.view), task.texts(validation), strict=True))
    row_of = {(id_, key): row for row, (id_, text) in pairs for key in (text_digest(text), None)}
    keys = [(x.id, x.about.get("text_digest")) for x in run.lines("validation") if x.fold == 0]
    if missing := sum(key not in row_of for key in keys):
        raise DissensusError(
            f"{missing:,} of its {len(keys):,} validation items are not in the data's validation "
            "split as it is now."
        )
    size, wanted = len(task.gold(train)), max(MIN_TEXTS - len(keys), MIN_TRAINING_TEXTS)
    rows, sample = [row_of[key] for key in keys], range(0, size, max(size // wanted, 1))[:wanted]
    return [validation.of_rows(rows, task.view), train.of_rows(sample, task.view)]


def is_accurate(small: Model, exact: Model, parts: list[Subset]) -> bool:
    """Report how the int8 model compares with the float32 one, and return whether it passes."""
    task = exact.task
    ours, theirs = (
        [scored_lines(model, model.estimator.outputs(task.texts(part)), part) for part in parts]
        for model in (small, exact)
    )
    after, before = task.headline(ours[0]), task.headline(theirs[0])
    loss = task.headline.sign * (before - after)
    lines = zip(ours[0] + ours[1], theirs[0] + theirs[1], strict=True)
    if isinstance(task, Regression):
        same = [abs(a.predicted - b.predicted) <= SAME_NUMBER * task.sd for a, b in lines]
        loss /= 1 if task.metric == "pearson" else task.sd
    else:
        same = [a.predicted == b.predicted for a, b in lines]
    progress.say(
        f"int8 has {task.metric} {after:.4f} on validation, against float32's {before:.4f}, and "
        f"the same decision on {sum(same) / len(same):.2%} of {len(same):,} texts. It must lose "
        f"under {MAX_LOSS} and agree on {MIN_AGREEMENT:.0%}."
    )
    return passes(loss, sum(same) / len(same))


def passes(loss: float, agreement: float) -> bool:
    return loss < MAX_LOSS and agreement >= MIN_AGREEMENT

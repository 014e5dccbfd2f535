"""Trying a cheaper copy of a run's model against the model itself, on the run's own texts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text
from dissensus.data.splits import splits
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.experiments.evaluation import scored_lines, text_digest
from dissensus.experiments.folder import RunFolder
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task

MOST_LOSS, LEAST_AGREEMENT = 0.005, 0.99
LEAST_TEXTS = 1000  # fewer could not tell 99% from 97%
SAMPLE = 32


class QuantisationResult(NamedTuple):
    metric: str
    run: float  # on validation
    copy: float
    loss: float
    agreement: float
    texts: int

    @property
    def passes(self) -> bool:
        return self.loss < MOST_LOSS and self.agreement >= LEAST_AGREEMENT


@dataclass(frozen=True)
class QuantisationCheck:
    task: Task
    validation: Subset
    train: Subset  # some of it, where validation is too small to count decisions on

    @classmethod
    def of(cls, folder: RunFolder, task: Task, path: str | None) -> Self:
        """A run keeps no text, so its data is read again: from `path`, or from where it was."""
        record, data = folder.record(), folder.data_settings()
        if path is not None:
            data = data.model_copy(update={"path": path})
        corpus = read_corpus(data)
        if corpus.sample and not record.sample:
            raise DissensusError("It was trained on a table in memory.")
        split = splits(corpus, record.settings["folds"])[0]
        validation, train = task.labelled(split.validation), task.labelled(split.train)
        rows = _rows_of([x for x in folder.lines("validation") if x.fold == 0], task, validation)
        others = range(len(task.gold(train)))
        wanted = max(LEAST_TEXTS - len(rows), SAMPLE)
        spread = others[:: max(len(others) // wanted, 1)][:wanted]
        return cls(task, validation.of_rows(rows, task.view), train.of_rows(spread, task.view))

    @property
    def sample(self) -> list[Text]:
        """A few training texts."""
        texts = self.task.texts(self.train)
        return texts[:: max(len(texts) // SAMPLE, 1)][:SAMPLE]

    def verdict(self, model: Model, copy: Model) -> QuantisationResult:
        metric = self.task.headline
        (ours, more_of_ours), (theirs, more_of_theirs) = map(self._lines, (model, copy))
        pairs = zip(ours + more_of_ours, theirs + more_of_theirs, strict=True)
        same = [self.task.is_same_answer(a.predicted, b.predicted) for a, b in pairs]
        before, after = metric(ours), metric(theirs)
        loss = metric.sign * (before - after) / self.task.metric_unit
        return QuantisationResult(
            self.task.metric, before, after, loss, sum(same) / len(same), len(same)
        )

    def _lines(self, model: Model) -> list[list[ScoredPrediction]]:
        return [
            scored_lines(model, model.estimator.outputs(self.task.texts(p)), p)
            for p in (self.validation, self.train)
        ]


def _rows_of(lines: list[ScoredPrediction], task: Task, validation: Subset) -> list[int]:
    """Where the run's validation items are now. The data may have grown since."""
    items = zip(validation.column("id", task.view), task.texts(validation), strict=True)
    row_of = {
        (id_, digest): row
        for row, (id_, text) in enumerate(items)
        for digest in (text_digest(text), None)  # older runs kept none
    }
    rows = [row_of.get((line.id, line.about.get("text_digest"))) for line in lines]
    found = [row for row in rows if row is not None]
    if len(found) < len(lines):
        raise DissensusError(
            f"{len(lines) - len(found):,} of its {len(lines):,} validation items are not in the "
            "data's validation split as it is now."
        )
    return found

"""`dissensus.explain` and its command, which attribute predictions to words."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.data.inputs import Text, joined
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.model import Model
from dissensus.files import write_text
from dissensus.output import file_output
from dissensus.readers.columns.roles import named
from dissensus.readers.tables import as_text, sources
from dissensus.rendering.pages import framed
from dissensus.serving.explanation_page import Explained, explanations_page
from dissensus.serving.inputs import inputs_of, texts_for
from dissensus.serving.loading import load
from dissensus.serving.predict import predictions, quoted_spans
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Prediction, Word
from dissensus.tasks.task import Task

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Explanations:
    """The result of `explain`. A notebook displays it as the HTML page."""

    predictions: list[Prediction]
    words: "pd.DataFrame"  # `item` (the text's position), `word`, `start`, `end` and `lean`
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return framed(self.html)


def explain(
    model: Model | str | os.PathLike[str],
    texts: Iterable[Any],
    *,
    label: str | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Explanations:
    """Return each word's attribution (`lean`) towards yes, or towards the class `label`.

    `model` is a model, a run or its folder, and `texts` are as for `Model.predict`. With `out`,
    the page is written to that .html file.

    >>> import dissensus
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> dissensus.explain(run, ["Read the manual."], quiet=True).words["word"].tolist()
    ['Read', 'the', 'manual']
    """
    import pandas as pd

    with public(screen(quiet)):
        path = None if out is None else Path(out).expanduser()
        inputs = [] if isinstance(model, Model) else inputs_of(Path(model).expanduser())
        output = path and file_output(path, (".html", ".htm"), inputs)
        model = model if isinstance(model, Model) else load(model)
        wanted = None if label is None else _class_index(model.task, label)
        given = model.checked(texts)
        answers = model.predict(list(map(model.as_read, given)))
        explained = _explained(model, list(zip(repeat(""), given, answers)), wanted)
        page = explanations_page(model, "your list", len(given), explained, wanted)
        if path and output:
            with output.writing():
                write_text(output.file(path.name), page)
    words = [
        (item, each.text[word.start : word.end], *word)
        for item, each in enumerate(explained)
        for word in each.explanation.words
    ]
    answers = list(map(model.about, answers, given))
    return Explanations(answers, pd.DataFrame(words, columns=["item", "word", *Word._fields]), page)


def explain_file(
    run: Path,
    inputs: list[Path],
    out: Path,
    text_columns: list[str] | None,
    top: int,
    label: str | None,
    device: str = "auto",
) -> int:
    """Write the page for the texts in some files, and return the number of texts."""
    output = file_output(out, (".html", ".htm"), [*sources(inputs), *inputs_of(run)])
    model = load(run, device)
    texts = texts_for(model, inputs, text_columns)
    wanted = None if label is None else _class_index(model.task, label)
    ranked = [
        (as_text(row.get(texts.id_column or "")), texts.text(row), prediction)
        for row, prediction in predictions(model, texts, top, as_read=True)
    ]
    names = ", ".join(path.name for path in inputs)
    page = explanations_page(model, names, texts.count, _explained(model, ranked, wanted), wanted)
    with output.writing():
        write_text(output.file(out.name), page)
    return texts.count


def _explained(
    model: Model, texts: Sequence[tuple[str, Text, Prediction]], label: int | None
) -> list[Explained]:
    """Explain predictions made on normalised texts, with offsets into the original texts."""
    explained = []
    with progress.steps("Explaining", len(texts)) as advance:
        for id_, text, prediction in texts:
            question = model.task.question(prediction, label)
            if isinstance(model.task, Spans):
                explanation = model.task.explanation(prediction, label)
            else:
                as_read = model.as_read(text)
                explanation = model.estimator.explain(as_read, prediction, question.label)
            explanation = replace(explanation, words=model.placed(explanation.words, text))
            spans = quoted_spans(model.about(prediction, text), text)
            explained.append(Explained(id_, joined(text), question, explanation, spans))
            advance(1)
    return explained


def _class_index(task: Task, label: str) -> int:
    """Return the index of the class that the user named."""
    if not task.classes:
        raise DissensusError(f"{task.name} has no classes to choose from. Leave out --label.")
    if (name := named(label, task.classes)) is None:
        raise unknown("label", label, task.classes)
    return task.classes.index(name)

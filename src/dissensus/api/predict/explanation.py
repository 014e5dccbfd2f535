"""`dissensus explain`: from a run and a file of texts to a page."""

from pathlib import Path

from dissensus import progress
from dissensus.api.loading import load
from dissensus.api.predict.inputs import texts_for
from dissensus.api.predict.table import predictions, quoted_spans
from dissensus.data.inputs import joined
from dissensus.data.readers.columns.roles import named
from dissensus.data.tables import as_text, sources
from dissensus.errors import DissensusError, unknown
from dissensus.files import check_output
from dissensus.kinds.task import Task
from dissensus.reports.explanation import Explained, write_explanations


def explain_file(
    run: Path,
    inputs: list[Path],
    out: Path,
    text_columns: list[str] | None,
    top: int,
    label: str | None,
    device: str = "auto",
) -> int:
    """Returns how many texts the inputs have."""
    check_output(out, (".html", ".htm"), *sources(inputs))
    model = load(run, device)
    texts = texts_for(run, model.fields, inputs, text_columns)
    wanted = None if label is None else _number(model.task, label)
    ranked, explained = list(predictions(model, texts, top, as_read=True)), []
    id_column = texts.id_column or ""
    with progress.steps("Explaining", len(ranked)) as advance:
        for row, prediction in ranked:
            text, question = model.as_read(texts.text(row)), model.task.question(prediction, wanted)
            explanation = model.estimator.explain(text, prediction, question.label)
            id_, spans = as_text(row.get(id_column)), quoted_spans(prediction, text)
            explained.append(Explained(id_, joined(text), question, explanation, spans))
            advance(1)
    names = ", ".join(path.name for path in inputs)
    write_explanations(out, model, names, texts.count, explained, model.task.sides(wanted))
    return texts.count


def _number(task: Task, label: str) -> int:
    if not task.classes:
        raise DissensusError(f"{task.name} is a single yes or no. Leave out --label.")
    if (name := named(label, task.classes)) is None:
        raise unknown("label", label, task.classes)
    return task.classes.index(name)

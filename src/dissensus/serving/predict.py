"""`dissensus predict`, which writes the rows of some files with their predictions."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from scipy.special import expit

from dissensus import progress
from dissensus.config.data import DataSettings
from dissensus.data.inputs import Text, joined
from dissensus.estimators.model import TRUNCATED, GivenAnnotators, Model, checked_panel
from dissensus.experiments.metrics import with_label_names
from dissensus.files import json_line, write_jsonl, writing
from dissensus.output import file_output
from dissensus.readers.columns.roles import RETURNED_ID, as_list, matches, named
from dissensus.readers.new_texts import NewTexts, read_new_texts
from dissensus.readers.tables import Row, as_text, sources, trimmed
from dissensus.rendering.tables import write_csv
from dissensus.serving.loading import inputs_of, load
from dissensus.tasks.labels.perspectives import Perspectives
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.task import Panel, Task

LARGEST_TEAM = 30  # with more annotators, a prediction for each would swamp the output

Predicted = tuple[Row, Prediction]


def predict_file(
    run: Path,
    inputs: list[Path],
    out: Path,
    text_columns: list[str] | None = None,
    top: int | None = None,
    label_studio: bool = False,
    annotators: GivenAnnotators | None = None,
    also: bool = False,
    device: str = "auto",
    threshold: float | None = None,
) -> int:
    """Write the inputs with their predictions to `out`, and return the number of input rows."""
    suffixes = (".json",) if label_studio else (".csv", ".jsonl")
    output = file_output(out, suffixes, [*sources(inputs), *inputs_of(run)])
    model = load(run, device)
    if threshold is not None:
        model = model.with_threshold(threshold)
    texts = texts_for(model, inputs, text_columns, every_row=not label_studio)
    predicted = predictions(model, texts, top, checked_panel(annotators, model.decoder.readout))
    first = next(predicted)

    def answers(row: Row, prediction: Prediction) -> dict[str, Any]:
        columns, tagger = _answer_columns(model, prediction, also), model.estimator.span_tagger
        # A tagger that only gates the main head's pooling is shown on request.
        if tagger is None or (tagger.module == "gates" and not also):
            return columns
        return columns | {"spans": quoted_spans(prediction, texts.text(row))}

    added, adds_text = list(answers(*first)), label_studio and texts.columns[0] != "text"
    names = _names(texts.table.columns, added + ["text"] * adds_text)
    rows = (
        ({names[key]: cell for key, cell in row.items()} | answers(row, prediction), prediction)
        for row, prediction in chain([first], predicted)
    )
    with output.writing():
        path = output.file(out.name)
        if label_studio:
            id_column = names[texts.id_column] if texts.id_column and texts.had_votes else None
            shown = [*(names[name] for name in texts.shown), *added]
            _write_tasks(path, rows, shown, names[texts.columns[0]], id_column, model)
        elif out.suffix.lower() == ".csv":
            header = [*names.values(), *added]
            write_csv(path, header, ([row.get(name) for name in header] for row, _ in rows))
        else:
            write_jsonl(path, (row for row, _ in rows))
    if model.truncated:
        progress.say(f"{TRUNCATED}: {model.truncated:,}")
    return texts.count


def texts_for(
    model: Model, inputs: list[Path], text_columns: list[str] | None, every_row: bool = False
) -> NewTexts:
    """Read texts to predict on, from the columns that the model's training data used."""
    data = DataSettings(**model.reading_keys or {})
    texts = read_new_texts(inputs, text_columns, model.fields, data.all_turns, every_row)
    ids, annotators = (
        [column for name in as_list(names) if (column := named(name, texts.table.columns))]
        for names in (data.columns.id, data.columns.annotator)
    )

    def voters(row: Row) -> tuple[str, ...]:
        cells = [row.get(column) for column in annotators]
        listed = (name for cell in cells for name in (cell if isinstance(cell, list) else [cell]))
        names = tuple(filter(None, map(trimmed, listed))) or texts.voters(row)
        return tuple(name for name in names if not matches(name, data.machines or ()))

    has_own_id = len(ids) == 1 and not texts.had_votes
    return replace(texts, id_column=ids[0] if has_own_id else texts.id_column, voters=voters)


def predictions(
    model: Model, texts: NewTexts, top: int | None, panel: Panel = None
) -> Iterator[Predicted]:
    """Yield each row with its prediction, in file order, or only the `top` highest, best first.

    One chunk of rows is in memory at a time. Without a `panel`, a model of perspectives predicts
    for each row's own annotators, if it names any.
    """
    for note in filter(None, (*texts.table.notes, model.note)):
        progress.say(note)
    by_row = panel is None and isinstance(model.task, Perspectives)
    if by_row and (known := len(model.decoder.readout.vote_model.known_annotators)) > LARGEST_TEAM:
        panel = ("anyone",)
        if not texts.voters(texts.table.sample[0]):
            progress.say(
                f'The model knows {known:,} annotators, so it gives one answer, for "anyone". '
                "To name people, add a column of annotators, or --annotators A,B."
            )

    def each() -> Iterator[Predicted]:
        with progress.steps("Predicting", texts.count) as advance:
            for rows in texts.chunks():
                panels = [(by_row and texts.voters(row)) or panel for row in rows]
                predicted = model.predict_checked([texts.text(row) for row in rows], panels)
                yield from zip(rows, predicted, strict=True)
                advance(len(rows))

    if not top:
        return each()
    return iter(heapq.nlargest(top, each(), key=lambda pair: model.task.rank(pair[1])))


def quoted_spans(prediction: Prediction, text: Text) -> list[dict[str, Any]]:
    whole = joined(text)
    return [{"text": whole[span.start : span.end], **span._asdict()} for span in prediction.spans]


def _answer_columns(model: Model, prediction: Prediction, also: bool) -> dict[str, Any]:
    """Return the columns to add to a row. Multi-label predictions get their labels' names."""
    answers: list[tuple[str, Task | None, Prediction]] = [("", model.task, prediction)]
    if also:
        tasks = model.decoder.auxiliary_tasks | model.decoder.other_tasks
        answers += [(f"{name}_", tasks.get(name), own) for name, own in prediction.also.items()]
    columns: dict[str, Any] = {}
    for prefix, task, answer in answers:
        predicted, score = with_label_names(task, answer.predicted, answer.score)
        columns |= {f"{prefix}predicted": predicted, f"{prefix}score": score}
    return columns


def _names(columns: list[str], added: list[str]) -> dict[str, str]:
    """Map each input column to its output name, with a prefix if it clashes with one of `added`."""
    names = {name: name for name in columns}
    for name in set(columns) & set(added):
        while names[name] in columns:
            names[name] = f"input_{names[name]}"
        progress.say(f'The input\'s column "{name}" is kept as "{names[name]}".')
    return names


def _write_tasks(
    out: Path,
    rows: Iterable[Predicted],
    shown: list[str],
    text_column: str,
    id_column: str | None,
    model: Model,
) -> None:
    """Write the rows as Label Studio tasks.

    Each prediction's `result` is empty, so that the tasks fit any labelling config and do not bias
    annotators. Importing gives tasks new ids, so the item's own id goes inside `data`.
    """
    with writing(out) as file:
        for number, (row, prediction) in enumerate(rows):
            data = {"text": as_text(row[text_column])} | {n: row[n] for n in shown if n in row}
            if id_column:
                data[RETURNED_ID] = row[id_column]
            version, score = f"dissensus {model.task.name}", _task_score(model, prediction)
            ranking = {"model_version": version, "score": score, "result": []}
            file.write(",\n" if number else "[\n")
            file.write(json_line({"data": data, "predictions": [ranking]}))
        file.write("\n]\n")


def _task_score(model: Model, prediction: Prediction) -> float:
    """Map a prediction to [0, 1], reversed, because Label Studio serves the lowest score first."""
    rank = model.task.rank(prediction)
    return min(max(1 - rank, 0.0), 1.0) if model.probabilities else float(expit(-rank))

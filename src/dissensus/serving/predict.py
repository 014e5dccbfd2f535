"""`dissensus predict`: every row of a file with its prediction, or only the highest scores."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from scipy.special import expit

from dissensus import progress
from dissensus.data.inputs import Text, joined
from dissensus.estimators.model import Model
from dissensus.estimators.panels import GivenAnnotators
from dissensus.experiments.metrics import with_label_names
from dissensus.files import json_line, write_jsonl, writing
from dissensus.output import file_output
from dissensus.readers.columns.roles import RETURNED_ID
from dissensus.readers.tables import Row, as_text, sources
from dissensus.readers.unlabelled.new_texts import NewTexts
from dissensus.rendering.spreadsheet import write_csv
from dissensus.serving.inputs import inputs_of, texts_for
from dissensus.serving.loading import load
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.task import Panel, Task

LARGEST_TEAM = 30  # with more annotators, a prediction for each would swamp the output
ANYONE = "anyone"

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
    predicted = predictions(model, texts, top, model.panel(annotators))
    first = next(predicted)

    def answers(row: Row, prediction: Prediction) -> dict[str, Any]:
        columns, tagger = _answer_columns(model, prediction, also), model.estimator.span_tagger
        # A tagger that only gates the main head's pooling is shown on request.
        if tagger is None or (tagger.module == "gates" and not also):
            return columns
        return columns | {"spans": quoted_spans(prediction, texts.text(row))}

    added = list(answers(*first))
    names = _names(
        texts.table.columns, added + ["text"] * (label_studio and texts.columns[0] != "text")
    )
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
        progress.say(
            f"Texts longer than the model reads, judged by their start: {model.truncated:,}"
        )
    return texts.count


def predictions(
    model: Model, texts: NewTexts, top: int | None, panel: Panel = None, as_read: bool = False
) -> Iterator[Predicted]:
    """Yield each row with its prediction, in file order, or only the `top` highest, best first.

    One chunk of rows is in memory at a time. With `as_read`, the offsets of words and spans refer
    to the Unicode-normalised texts.
    """
    for note in filter(None, (*texts.table.notes, model.note)):
        progress.say(note)

    panel_of = _panels(model, texts) if panel is None else lambda row: panel

    def each() -> Iterator[Predicted]:
        with progress.steps("Predicting", texts.count) as advance:
            for rows in texts.chunks():
                chunk = [texts.text(row) for row in rows]
                if as_read:
                    chunk = [model.as_read(text) for text in chunk]
                yield from zip(
                    rows, model.predict_checked(chunk, list(map(panel_of, rows))), strict=True
                )
                advance(len(rows))

    if not top:
        return each()
    return iter(heapq.nlargest(top, each(), key=lambda pair: model.task.rank(pair[1])))


def _panels(model: Model, texts: NewTexts) -> Callable[[Row], Panel]:
    """Return a function that gives the annotators to predict for: a row's own, if it names any."""
    if not model.task.answers_each_annotator:
        return lambda row: None
    everyone = len(model.known_annotators)
    otherwise = (ANYONE,) if everyone > LARGEST_TEAM else None
    if otherwise and not texts.voters(texts.table.sample[0]):
        progress.say(
            f'The model knows {everyone:,} annotators, so the answer is that of "{ANYONE}", who '
            "has no habits. To name people, add a column of annotators, or --annotators A,B."
        )
    return lambda row: texts.voters(row) or otherwise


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
            version, score = f"dissensus {model.task.name}", _certainty(model, prediction)
            ranking = {"model_version": version, "score": score, "result": []}
            file.write(",\n" if number else "[\n")
            file.write(json_line({"data": data, "predictions": [ranking]}))
        file.write("\n]\n")


def _certainty(model: Model, prediction: Prediction) -> float:
    """Map a prediction to [0, 1], reversed, because Label Studio serves the lowest score first."""
    rank = model.task.rank(prediction)
    return min(max(1 - rank, 0.0), 1.0) if model.probabilities else float(expit(-rank))

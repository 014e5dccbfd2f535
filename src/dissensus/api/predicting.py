"""`dissensus predict`: every row of a file with its prediction, or only the highest scores."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.api.loading import load
from dissensus.data.readers.new_texts import NewTexts, read_new_texts
from dissensus.data.tables import Row, as_text
from dissensus.files import check_output, json_line, replacing, write_jsonl
from dissensus.kinds.prediction import Prediction
from dissensus.kinds.task import Panel
from dissensus.models.model import Annotators, Model
from dissensus.reports.spreadsheet import write_csv

Predicted = tuple[Row, Prediction]


def predict_file(
    run: Path,
    source: Path,
    out: Path,
    text_column: str | None = None,
    top: int | None = None,
    label_studio: bool = False,
    annotators: Annotators | None = None,
    also: bool = False,
) -> int:
    """Returns how many rows the input has."""
    check_output(out, (".json",) if label_studio else (".csv", ".jsonl"), source)
    model = load(run)
    texts = read_new_texts(source, text_column, model.fields)
    predicted = predictions(model, texts, top, model.panel(annotators))
    first = next(predicted)
    added = list(_answers(first[1], also))
    names = _names(
        texts.table.columns, added + ["text"] * (label_studio and texts.columns[0] != "text")
    )
    rows = (
        ({**{names[key]: cell for key, cell in row.items()}, **_answers(one, also)}, one)
        for row, one in chain([first], predicted)
    )
    if label_studio:
        _write_tasks(out, rows, names[texts.columns[0]], model)
    elif out.suffix.lower() == ".csv":
        header = [*names.values(), *added]
        write_csv(out, header, ([row.get(name) for name in header] for row, _ in rows))
    else:
        write_jsonl(out, (row for row, _ in rows))
    if model.truncated:
        progress.say(
            f"Texts longer than the model reads, judged by their start: {model.truncated:,}"
        )
    return texts.count


def predictions(
    model: Model, texts: NewTexts, top: int | None, panel: Panel = None
) -> Iterator[Predicted]:
    """In the file's order; or the `top` highest, best first. Holds one chunk at a time."""
    for note in filter(None, (*texts.table.notes, model.note)):
        progress.say(note)

    def each() -> Iterator[Predicted]:
        with progress.steps("Predicting", texts.count) as advance:
            for rows in texts.chunks():
                found = model.predict_checked([texts.text(row) for row in rows], panel)
                yield from zip(rows, found, strict=True)
                advance(len(rows))

    return (
        iter(heapq.nlargest(top, each(), key=lambda one: model.task.rank(one[1])))
        if top
        else each()
    )


def _answers(prediction: Prediction, also: bool) -> dict[str, Any]:
    answers = {"predicted": prediction.predicted, "score": prediction.score}
    for name, other in prediction.also.items() if also else ():
        answers.update({f"{name}_predicted": other.predicted, f"{name}_score": other.score})
    return answers


def _names(columns: list[str], added: list[str]) -> dict[str, str]:
    """Each input column's name in the output. One that clashes with ours is kept, renamed."""
    names = {name: name for name in columns}
    for name in set(columns) & set(added):
        while names[name] in columns:
            names[name] = f"input_{names[name]}"
        progress.say(f'The input\'s column "{name}" is kept as "{names[name]}".')
    return names


def _write_tasks(out: Path, rows: Iterable[Predicted], column: str, model: Model) -> None:
    """The result is empty, so that the tasks fit any labelling set-up and sway no annotator."""
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8") as file:
        for number, (row, prediction) in enumerate(rows):
            task = {
                "data": {"text": as_text(row[column]), **row},
                "predictions": [
                    {
                        "model_version": f"dissensus {model.task.name}",
                        "score": model.task.rank(prediction),
                        "result": [],
                    }
                ],
            }
            file.write((",\n" if number else "[\n") + json_line(task))
        file.write("\n]\n")

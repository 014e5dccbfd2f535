"""`dissensus explain`: a page of texts, with each word shaded by the way it leans."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dissensus import progress
from dissensus.errors import DissensusError, unknown
from dissensus.files import check_output
from dissensus.leaning_words import sides
from dissensus.models import load
from dissensus.kinds.prediction import Example, Explanation, Prediction
from dissensus.data.readers.columns import named
from dissensus.data.readers.new_texts import read_new_texts
from dissensus.data.tables import as_text
from dissensus.reports.pages import write_page
from dissensus.kinds.task import Task
from dissensus.triage import predictions

SHADES = 4
CONTEXT = 140  # characters on each side of a word in an example
WORDS_WITH_EXAMPLES = 300  # in one text; those that lean most


class Piece(NamedTuple):
    """A word, or what lies between two. Cut here, since a browser counts an emoji as two."""

    text: str
    lean: float | None = None
    shade: int = 0
    examples: list[dict[str, Any]] | None = None


def explain_file(
    run: Path, source: Path, out: Path, text_column: str | None, top: int, label: str | None
) -> None:
    check_output(out, (".html", ".htm"), source)
    texts, model = read_new_texts(source, text_column), load(run)
    task = model.task
    wanted = None if label is None else _number(task, label)
    ranked = list(predictions(model, texts, top))
    explained = []
    with progress.steps("Explaining", len(ranked)) as advance:
        for row, prediction in ranked:
            about = _likeliest(task, prediction) if wanted is None else wanted
            explained.append((about, model._explain(texts.text(row), prediction, about)))
            advance(1)
    leans = [abs(word.lean) for _, one in explained for word in one.words if word.lean]
    strongest = float(np.quantile(leans, 0.97)) if leans else 1.0
    id_column = named("id", texts.table.columns) or ""
    cards = [
        {
            "id": as_text(row.get(id_column)),
            "sides": sides(task, about),
            **_answer(task, prediction, about),
            "pieces": list(_pieces(texts.text(row), explanation, strongest)),
        }
        for (row, prediction), (about, explanation) in zip(ranked, explained, strict=True)
    ]
    fixed = task.kind == "binary" or wanted is not None
    write_page(
        out,
        "explain.html",
        model=model,
        source=source.name,
        count=texts.count,
        cards=cards,
        legend=sides(task, wanted or 0) if fixed else ("away from the label", "towards the label"),
        shades=range(1, SHADES + 1),
        has_examples=any(one.examples for _, one in explained),
    )
    kept = f"the top {len(cards):,} of " if len(cards) < texts.count else ""
    progress.say(f"Wrote {kept}{terminal.counted(texts.count, 'texts')} to {out}")


def _number(task: Task, label: str) -> int:
    if task.kind == "binary":
        raise DissensusError(f"{task.name} is a single yes or no. Leave out --label.")
    if (found := named(label, task.classes)) is None:
        raise unknown("label", label, task.classes)
    return task.classes.index(found)


def _likeliest(task: Task, prediction: Prediction) -> int:
    if task.kind == "binary":
        return 0
    if task.kind == "multilabel":
        answers = list(zip(prediction.predicted, prediction.score, strict=True))
        return answers.index(max(answers))
    return task.classes.index(prediction.predicted)


def _answer(task: Task, prediction: Prediction, label: int) -> dict[str, Any]:
    predicted, score = prediction.predicted, prediction.score
    if task.kind == "binary":
        return {"yes": predicted, "score": score}
    if task.kind == "multilabel":
        return {"yes": predicted[label], "score": score[label]}
    return {"yes": int(predicted == task.classes[label]), "score": score[task.classes[label]]}


def _pieces(text: str, explanation: Explanation, strongest: float) -> Iterator[Piece]:
    words, position = explanation.words, 0
    opening = set(np.argsort([-abs(word.lean) for word in words])[:WORDS_WITH_EXAMPLES].tolist())
    for number, word in enumerate(words):
        examples = None
        if explanation.examples and number in opening:
            examples = [_excerpt(one) for one in explanation.examples[number]]
        shade = min(round(SHADES * abs(word.lean) / strongest), SHADES)
        yield Piece(text[position : word.start])
        yield Piece(text[word.start : word.end], word.lean, shade, examples)
        position = word.end
    yield Piece(text[position:])


def _excerpt(example: Example) -> dict[str, Any]:
    text, start, end = example.text, example.start, example.end
    return {
        "before": "…" * (start > CONTEXT) + text[max(start - CONTEXT, 0) : start],
        "word": text[start:end],
        "after": text[end : end + CONTEXT] + "…" * (end + CONTEXT < len(text)),
        "cosine": example.cosine,
        "label": example.label,
        "votes": example.votes,
    }

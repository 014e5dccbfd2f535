"""`dissensus.explain` and its command, which write a page that shades words by attribution."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.data.inputs import Text, joined
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.model import Model
from dissensus.files import write_text
from dissensus.output import file_output
from dissensus.readers.columns.roles import named
from dissensus.readers.tables import as_text, sources
from dissensus.rendering.pages import framed, render_page
from dissensus.serving.loading import inputs_of, load
from dissensus.serving.predict import predictions, quoted_spans, texts_for
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Example, Explanation, Prediction, Word
from dissensus.tasks.task import Task

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".html", ".htm")
SHADES = 4
CONTEXT = 140  # characters on each side of a word in an example
WORDS_WITH_EXAMPLES = 300  # in one text: those with the largest attributions

Card = dict[str, Any]  # what the page shows of one text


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
        output = path and file_output(path, SUFFIXES, inputs)
        model = model if isinstance(model, Model) else load(model)
        wanted, given = _class_index(model.task, label), model.checked(texts)
        answers = model.predict(given)
        cards = _cards(model, [("", *pair) for pair in zip(given, answers, strict=True)], wanted)
        page = _page(model, "your list", len(given), cards, wanted)
        if path and output:
            with output.writing():
                write_text(output.file(path.name), page)
    words = [
        (item, card["text"][word.start : word.end], *word)
        for item, card in enumerate(cards)
        for word in card["explanation"].words
    ]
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
    output = file_output(out, SUFFIXES, [*sources(inputs), *inputs_of(run)])
    model = load(run, device)
    texts, wanted = texts_for(model, inputs, text_columns), _class_index(model.task, label)
    ranked = [
        (as_text(row.get(texts.id_column or "")), texts.text(row), prediction)
        for row, prediction in predictions(model, texts, top)
    ]
    source = ", ".join(path.name for path in inputs)
    page = _page(model, source, texts.count, _cards(model, ranked, wanted), wanted)
    with output.writing():
        write_text(output.file(out.name), page)
    return texts.count


def _class_index(task: Task, label: str | None) -> int | None:
    if label is None:
        return None
    if not task.classes:
        raise DissensusError(f"{task.name} has no classes to choose from. Leave out --label.")
    if (name := named(label, task.classes)) is None:
        raise unknown("label", label, task.classes)
    return task.classes.index(name) if task.width > 1 else 0


def _cards(
    model: Model, texts: Sequence[tuple[str, Text, Prediction]], label: int | None
) -> list[Card]:
    """Explain each (id, text, prediction) for class number `label`, or for its likeliest class."""
    task, cards = model.task, []
    with progress.steps("Explaining", len(texts)) as advance:
        for id_, text, prediction in texts:
            decisions = task.decisions(prediction)
            own = decisions.index(max(decisions)) if label is None else label
            yes, score = decisions[own]
            if isinstance(task, Spans):
                explanation, own_label = task.explanation(prediction, label), own if yes else label
            else:
                explanation, own_label = model.explain(text, prediction, own), own
            card: Card = {"id": id_, "text": joined(text), "explanation": explanation}
            card |= {"sides": task.sides(own_label), "yes": int(yes), "score": score}
            cards.append(card | {"passages": _passages(quoted_spans(prediction, text))})
            advance(1)
    return cards


def _page(model: Model, source: str, count: int, cards: list[Card], label: int | None) -> str:
    """Return the page for `cards`, the highest-ranked of the `count` texts in `source`."""
    sizes = [abs(word.lean) for card in cards for word in card["explanation"].words if word.lean]
    darkest = float(np.quantile(sizes, 0.97)) if sizes else 1.0
    return render_page(
        "serving/explain.html",
        model=model,
        source=source,
        count=count,
        cards=[c | {"pieces": list(_pieces(c["text"], c["explanation"], darkest))} for c in cards],
        legend=model.task.sides(label),
        shades=range(1, SHADES + 1),
        has_examples=any(card["explanation"].examples for card in cards),
    )


def _passages(spans: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Group spans that cover the same words, with the highest score first."""
    ordered = sorted(spans, key=lambda span: (span["start"], span["end"], -span["score"]))
    return [list(same) for _, same in groupby(ordered, itemgetter("start", "end"))]


def _pieces(text: str, explanation: Explanation, darkest: float) -> Iterator[dict[str, Any]]:
    """Yield each word with its shade and examples, and the plain text between the words."""
    (words, examples), position = explanation, 0
    largest = set(np.argsort([-abs(word.lean) for word in words])[:WORDS_WITH_EXAMPLES].tolist())
    for number, (start, end, lean) in enumerate(words):
        own = [_excerpt(e) for e in examples[number]] if examples and number in largest else None
        shade = min(round(SHADES * abs(lean) / darkest), SHADES)
        yield {"text": text[position:start], "lean": None, "examples": None}
        yield {"text": text[start:end], "lean": lean, "examples": own, "shade": shade}
        position = end
    yield {"text": text[position:], "lean": None, "examples": None}


def _excerpt(example: Example) -> dict[str, Any]:
    text, start, end = example.text, example.start, example.end
    return example._asdict() | {
        "before": "…" * (start > CONTEXT) + text[max(start - CONTEXT, 0) : start],
        "word": text[start:end],
        "after": text[end : end + CONTEXT] + "…" * (end + CONTEXT < len(text)),
    }

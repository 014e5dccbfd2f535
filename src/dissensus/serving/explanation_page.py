"""The HTML page of explanations, in which each word is shaded by its attribution."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dissensus.estimators.model import Model
from dissensus.rendering.pages import render_page
from dissensus.tasks.prediction import BinaryDecision, Example, Explanation

SHADES = 4
CONTEXT = 140  # characters on each side of a word in an example
WORDS_WITH_EXAMPLES = 300  # in one text: those with the largest attributions


class Piece(NamedTuple):
    """A word, or the text between two. It is cut in Python, since browsers count UTF-16 units."""

    text: str
    lean: float | None = None
    shade: int = 0
    examples: list[dict[str, Any]] | None = None


class Explained(NamedTuple):
    id: str
    text: str
    question: BinaryDecision
    explanation: Explanation
    spans: list[dict[str, Any]]  # a tagger's predicted spans, each with its text


def explanations_page(
    model: Model, source: str, count: int, texts: Sequence[Explained], label: int | None
) -> str:
    """Return the page for `texts`, the highest-ranked of the `count` texts in `source`."""
    leans = [abs(word.lean) for text in texts for word in text.explanation.words if word.lean]
    strongest = float(np.quantile(leans, 0.97)) if leans else 1.0
    cards = [
        {
            "id": id_,
            **question._asdict(),
            "pieces": list(_pieces(text, explanation, strongest)),
            "passages": _passages(spans),
        }
        for id_, text, question, explanation, spans in texts
    ]
    return render_page(
        "serving/explain.html",
        model=model,
        source=source,
        count=count,
        cards=cards,
        legend=model.task.sides(label),
        shades=range(1, SHADES + 1),
        has_examples=any(text.explanation.examples for text in texts),
    )


def _passages(spans: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Group spans that cover the same words, with the highest score first."""
    ordered = sorted(spans, key=lambda span: (span["start"], span["end"], -span["score"]))
    return [list(same) for _, same in groupby(ordered, itemgetter("start", "end"))]


def _pieces(text: str, explanation: Explanation, strongest: float) -> Iterator[Piece]:
    words, position = explanation.words, 0
    opening = set(np.argsort([-abs(word.lean) for word in words])[:WORDS_WITH_EXAMPLES].tolist())
    for number, word in enumerate(words):
        examples = None
        if explanation.examples and number in opening:
            examples = [_excerpt(example) for example in explanation.examples[number]]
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

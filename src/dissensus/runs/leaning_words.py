"""The words that most often lean each way, over the texts that a scorer evaluated."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dissensus.kinds.prediction import Prediction
from dissensus.kinds.task import Task

SHOWN = 10
LEAST_OCCURRENCES = 3


def word_lines(
    ids: Sequence[str], texts: Sequence[str], predictions: Sequence[Prediction]
) -> list[dict[str, Any]]:
    """The lines of words.jsonl: for each text with any, [word, start, end, lean]."""
    return [
        {"id": id_, "words": [[text[word.start : word.end], *word] for word in prediction.words]}
        for id_, text, prediction in zip(ids, texts, predictions, strict=True)
        if prediction.words
    ]


def sides(task: Task, label: int = 0) -> tuple[str, str]:
    """What to call an answer of 0, and one of 1."""
    if task.kind != "binary":
        return f"not {task.classes[label]}", task.classes[label]
    if task.column in ("disagreement", "annotators_differ"):
        return "agreement", "disagreement"
    name = "PCL" if task.column == "pcl" else task.name
    return f"not {name}", name


def leaning_words(task: Task, lines: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """For each side, the words with the highest share of occurrences that lean to it."""
    words = [(word.lower(), lean) for line in lines for word, _, _, lean in line["words"]]
    if task.kind == "binary":
        no, yes = sides(task)
        return {no: _top([(word, -lean) for word, lean in words]), yes: _top(words)}
    return {
        name: _top([(word, leans[label]) for word, leans in words])
        for label, name in enumerate(task.classes)
    }


def _top(words: Sequence[tuple[str, float]]) -> list[dict[str, Any]]:
    occurrences = Counter(word for word, _ in words)
    leaning = Counter(word for word, lean in words if lean > 0)
    ranked = sorted(
        (word for word in leaning if occurrences[word] >= LEAST_OCCURRENCES),
        key=lambda word: (-leaning[word] / occurrences[word], -leaning[word], word),
    )
    return [
        {"word": word, "leaning": leaning[word], "occurrences": occurrences[word]}
        for word in ranked[:SHOWN]
    ]

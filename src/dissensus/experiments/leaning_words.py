"""A scorer's word scores on the evaluation texts, and the words most indicative of each class."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dissensus.data.inputs import Text, joined
from dissensus.tasks.prediction import Word
from dissensus.tasks.task import Task

MAX_WORDS = 10
MIN_OCCURRENCES = 3


def word_lines(
    ids: Sequence[str], texts: Sequence[Text], words: Sequence[Sequence[Word]]
) -> list[dict[str, Any]]:
    """Return the lines of words.jsonl: each text's scored words, as [word, start, end, score]."""
    return [
        {"id": id_, "words": [[text[word.start : word.end], *word] for word in scored]}
        for id_, text, scored in zip(ids, map(joined, texts), words, strict=False)
        if scored
    ]


def leaning_words(task: Task, lines: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Return, for each class, the words whose occurrences most often score in its favour."""
    words = [(word.lower(), lean) for line in lines for word, _, _, lean in line["words"]]
    if task.classes:
        return {
            name: _top([(word, leans[label]) for word, leans in words])
            for label, name in enumerate(task.classes)
        }
    no, yes = task.sides(None)
    return {no: _top([(word, -lean) for word, lean in words]), yes: _top(words)}


def _top(words: Sequence[tuple[str, float]]) -> list[dict[str, Any]]:
    occurrences = Counter(word for word, _ in words)
    leaning = Counter(word for word, lean in words if lean > 0)
    ranked = sorted(
        (word for word in leaning if occurrences[word] >= MIN_OCCURRENCES),
        key=lambda word: (-leaning[word] / occurrences[word], -leaning[word], word),
    )
    return [
        {"word": word, "leaning": leaning[word], "occurrences": occurrences[word]}
        for word in ranked[:MAX_WORDS]
    ]

"""Leave-one-out word attribution: the drop in a model's output when a word is removed."""

from collections.abc import Callable, Sequence

import numpy as np

from dissensus.data.inputs import FIELD_SEPARATOR, Text
from dissensus.data.words import word_spans
from dissensus.tasks.prediction import Word

MOST_WORDS = 100  # in each field, since every word costs a forward pass


def word_omissions(text: Text, evidence: Callable[[Sequence[Text]], np.ndarray]) -> list[Word]:
    spans, variants, offset = [], [text], 0
    for number, field in enumerate(text):
        for start, end in word_spans(field)[:MOST_WORDS]:
            spans.append((offset + start, offset + end))
            shorter = field[:start] + field[end:].removeprefix(" ")
            variants.append((*text[:number], shorter, *text[number + 1 :]))
        offset += len(field) + len(FIELD_SEPARATOR)
    whole, *without = evidence(variants).tolist()
    return [Word(*span, whole - rest) for span, rest in zip(spans, without, strict=True)]

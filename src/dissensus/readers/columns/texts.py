"""Finding an item's fields of text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import key, missing_column, named, usual
from dissensus.readers.tables import listed
from dissensus.readers.tables.cells import is_sentence

Sample = Sequence[Mapping[str, Any]]

PAIRS = (
    "text text_pair, text_a text_b, text1 text2, premise hypothesis, sentence1 sentence2, "
    "sentence_a sentence_b, sent1 sent2, question1 question2, claim evidence"
)
# These are pairs only if the second holds running text, since it may hold the labels.
LIKELY_PAIRS = (
    "prompt response, prompt completion, context response, instruction response, "
    "question answer, post reply, query passage"
)
_TEXT_NAME = re.compile(r"(context|title|prompt|instruction|reply|response|text|target)[\W_]*\w?")


def usual_texts(columns: Sequence[str], sample: Sample) -> list[str]:
    """Return the column with a usual name for a text, or the two with usual names for a pair."""
    single, pair = usual("text", columns), _pair(PAIRS, columns)
    if pair and (single in pair or not named("text", columns)):
        return pair
    likely = _pair(LIKELY_PAIRS, columns)
    if likely and single in (None, *likely) and is_prose(row.get(likely[1]) for row in sample):
        return likely
    return [single] if single else []


def possible_texts(columns: Sequence[str], sample: Sample) -> list[str]:
    """Return the columns of running text, and those of shorter texts with a telling name."""

    def is_named(name: str) -> bool:
        cells = {cell for row in sample if isinstance(cell := row.get(name), str)}
        is_wordy = len(cells) > 1 and any(re.search(r"\w\s+\w", cell) for cell in cells)
        return is_wordy and bool(_TEXT_NAME.fullmatch(name.lower()) or usual("text", [name]))

    return [name for name in columns if is_prose(r.get(name) for r in sample) or is_named(name)]


def text_key(fields: Sequence[str]) -> str:
    return key("columns.text", fields[0] if len(fields) == 1 else fields)


def no_text(columns: Sequence[str], sample: Sample, source: object) -> DissensusError:
    if not (texts := possible_texts(columns, sample)):
        ids = [name for name in columns if re.search(r"(?i)(\b|_)id$", name)]
        ids = [name for name in ids if not usual("annotator", [name])]
        by_id = f"\nIf the votes have only ids: {key('columns.id', ids[0])}" if ids else ""
        return DissensusError(f"{missing_column('text', columns, source)}{by_id}")
    return DissensusError(
        f'{source} has no column "text". Its columns are: {listed(columns)}.\n'
        f"Name those that a model should read, as in {text_key(texts)}"
    )


def _pair(pairs: str, columns: Sequence[str]) -> list[str]:
    """Find a pair of columns that does not begin a longer series, such as text1 to text3."""
    for names in pairs.split(", "):
        first, second = (named(name, columns) for name in names.split())
        third = re.sub("_b$", "_c", names.split()[1]).replace("2", "3")
        if first and second and named(third, columns) in (None, second):
            return [first, second]
    return []


def is_prose(cells: Iterable[Any]) -> bool:
    """Return whether most cells have three words or more, and vary more than labels would."""
    texts = [cell[:200] for cell in cells if isinstance(cell, str) and cell.strip()]
    sentences = list(filter(is_sentence, texts))
    is_varied = len(set(sentences)) > max(1, min(10, len(sentences) // 10))
    return is_varied and 2 * len(sentences) >= len(texts)

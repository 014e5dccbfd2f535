"""Select a text's constituents, which are the words that get a score."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from dissensus.data.words import Span, is_hashtag_or_emoji, placeholder_spans, word_spans
from dissensus.errors import DissensusError, require

PIPELINE = "en_core_web_sm"
CONTENT_TAGS = {"ADJ", "ADV", "INTJ", "NOUN", "PRON", "PROPN", "VERB", "X", "SYM"}


@cache
def tagger() -> Any:
    """Return spaCy's English pipeline, for parts of speech and lemmas."""
    require("spacy", "spacy", "Tagging words (scorer.words=pos, model=g_minimum)")
    import spacy

    try:
        return spacy.load(PIPELINE, exclude=["parser", "ner"])
    except OSError:
        raise DissensusError(
            f"spaCy's English pipeline is missing. Run: python -m spacy download {PIPELINE}"
        ) from None


def tagged_words(text: str) -> list[Span]:
    """Return the paper's selection: hashtags, emoji, and words with a content part of speech."""
    whole = [(a, b) for a, b in word_spans(text) if is_hashtag_or_emoji(text[a:b])]
    tokens = _tokens(text, outside=whole + placeholder_spans(text))
    return sorted(whole + [span for span, token in tokens if token.pos_ in CONTENT_TAGS])


def lemmas(text: str) -> dict[Span, str]:
    """Return G-Minimum's selection: lemmas other than stop words, digits and single letters."""
    return {
        span: token.lemma_.lower()
        for span, token in _tokens(text, outside=placeholder_spans(text))
        if not token.is_stop and len(token) > 1 and any(map(str.isalpha, token.text))
    }


def _tokens(text: str, outside: list[Span]) -> Iterator[tuple[Span, Any]]:
    taken = np.zeros(len(text), dtype=bool)
    for start, end in outside:
        taken[start:end] = True
    for token in tagger()(text):
        start, end = token.idx, token.idx + len(token)
        if not (token.is_space or token.is_punct or taken[start:end].any()):
            yield (start, end), token

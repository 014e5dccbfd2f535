"""Split a text into words without a trained tokenizer, and tell English from other languages."""

import re
import unicodedata
from collections.abc import Sequence

import regex

from dissensus.data.inputs import Text, joined

Span = tuple[int, int]  # start and end, in code points

# Chinese, Japanese, Thai, Lao, Khmer and Burmese put no spaces between words. Without a
# dictionary, a word there is one character, with its marks and, in Thai, the vowels beside it.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Line_Break=Complex_Context}]"
_CLUSTER = rf"[เ-ไ]?(?={_UNSPACED})\X[ะา]?"
_SPACED = rf"[\w--{_UNSPACED}]"

_PLACEHOLDER = rf"""
    </?(?i:user|url|h)> | &\#?\w+; | (?:https?://|www\.)[\S--{_UNSPACED}]+ | (?<!\w)@\w+
    | \b(?:RT|URL|USER)\b
"""
_PIECES = regex.compile(
    rf"""
    (?P<placeholder>{_PLACEHOLDER})
    | (?P<emoji>(?=[\p{{Extended_Pictographic}}\p{{Regional_Indicator}}])\X)
    | {_CLUSTER}
    | \#?{_SPACED}+(?:['’]{_SPACED}+)*
    """,
    regex.VERBOSE | regex.VERSION1,
)
# The tokens of TF-IDF: runs of letters and digits, or one character of an unspaced script.
TERMS = regex.compile(rf"[\p{{L}}\p{{N}}_--{_UNSPACED}]+|{_CLUSTER}", regex.VERSION1)
_LETTER = regex.compile(r"\p{L}")
# Frequent in English, and rare as words of other languages.
ENGLISH = re.compile("the|and|you|that|this|with|for|have|are|not|it|but|they|what|your")
LEAST_SHARE = 0.05


def word_spans(text: str) -> list[Span]:
    """Return the spans of words, hashtags and emoji, without numbers, mentions or links."""
    return [
        piece.span()
        for piece in _PIECES.finditer(text)
        if piece.lastgroup == "emoji" or (not piece.lastgroup and _LETTER.search(piece[0]))
    ]


def placeholder_spans(text: str) -> list[Span]:
    """Return the spans of mentions, links and their placeholders, such as <user>."""
    return [piece.span() for piece in _PIECES.finditer(text) if piece.lastgroup == "placeholder"]


def places_before_composing(text: str) -> list[int]:
    """Map each offset in the text's NFC form, including its end, to an offset in `text`."""
    places = [
        min(cluster.start() + offset, cluster.end())
        for cluster in regex.finditer(r"\X", text)
        for offset in range(len(unicodedata.normalize("NFC", cluster[0])))
    ]
    return [*places, len(text)]


def encodable(text: str) -> str:
    """Replace lone surrogates with "?". JSON allows them, but UTF-8 and tokenizers do not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_hashtag_or_emoji(word: str) -> bool:
    return word.startswith("#") or not _LETTER.search(word)


def language_of(texts: Sequence[Text]) -> str:
    """Return "en" if enough of the words are English function words, otherwise "other"."""
    spread = texts[:: max(len(texts) // 2000, 1)]
    words = [word for text in spread for word in re.findall(r"\w+", joined(text)[:2000].lower())]
    english = sum(bool(ENGLISH.fullmatch(word)) for word in words)
    return "en" if english >= LEAST_SHARE * len(words) else "other"

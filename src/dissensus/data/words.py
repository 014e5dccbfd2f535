"""Finding a text's words, in any language and without a tagger."""

import regex

Span = tuple[int, int]  # start and end, in code points

_PLACEHOLDER = r"""
    </?(?i:user|url|h)> | &\#?\w+; | (?:https?://|www\.)\S+ | (?<!\w)@\w+ | \b(?:RT|URL|USER)\b
"""
_PIECES = regex.compile(
    rf"""
    (?P<placeholder>{_PLACEHOLDER})
    | (?P<emoji>(?=[\p{{Extended_Pictographic}}\p{{Regional_Indicator}}])\X)
    | [\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]
    | \#?\w+(?:['’]\w+)*
    """,
    regex.VERBOSE,
)
_LETTER = regex.compile(r"\p{L}")


def word_spans(text: str) -> list[Span]:
    """Words, hashtags and emoji; not punctuation, numbers or placeholders for users and links."""
    return [
        piece.span()
        for piece in _PIECES.finditer(text)
        if piece.lastgroup == "emoji" or (not piece.lastgroup and _LETTER.search(piece[0]))
    ]


def placeholder_spans(text: str) -> list[Span]:
    return [piece.span() for piece in _PIECES.finditer(text) if piece.lastgroup == "placeholder"]


def encodable(text: str) -> str:
    """With "?" for half an emoji, which JSON can hold, but UTF-8 and tokenizers cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_hashtag_or_emoji(word: str) -> bool:
    return word.startswith("#") or not _LETTER.search(word)

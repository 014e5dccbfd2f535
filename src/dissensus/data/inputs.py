"""A model's input: one or more fields of text."""

import unicodedata

Text = tuple[str, ...]

MAX_TEXT_LENGTH = 1_000_000
FIELD_SEPARATOR = "\n"


def joined(text: Text) -> str:
    """Return the fields as one string. All offsets of words and tokens refer to this string."""
    return FIELD_SEPARATOR.join(text)


def composed(text: Text) -> Text:
    """Return the fields in Unicode normal form NFC."""
    return tuple(unicodedata.normalize("NFC", field) for field in text)


def is_blank(text: Text) -> bool:
    return not any(map(str.strip, text))

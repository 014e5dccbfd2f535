"""What a model reads of an item: one or more fields of text."""

import unicodedata

Text = tuple[str, ...]

MAX_TEXT_LENGTH = 1_000_000
FIELD_SEPARATOR = "\n"


def joined(text: Text) -> str:
    """The fields as one string. Every offset of a word or a token counts in this string."""
    return FIELD_SEPARATOR.join(text)


def composed(text: Text) -> Text:
    """In Unicode's form NFC, so that é is the same whether it was stored as one sign or two."""
    return tuple(unicodedata.normalize("NFC", field) for field in text)


def is_blank(text: Text) -> bool:
    return all(not field or field.isspace() for field in text)

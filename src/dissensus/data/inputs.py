"""What a model reads of an item: one or more fields of text."""

Text = tuple[str, ...]

MAX_TEXT_LENGTH = 1_000_000
FIELD_SEPARATOR = "\n"


def joined(text: Text) -> str:
    """The fields as one string. Every offset of a word or a token counts in this string."""
    return FIELD_SEPARATOR.join(text)


def is_blank(text: Text) -> bool:
    return not any(field.strip() for field in text)

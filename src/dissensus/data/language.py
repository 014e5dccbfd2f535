"""Tell English corpora from others, which need a multilingual encoder."""

import re
from collections.abc import Sequence

from dissensus.data.inputs import Text, joined

# Frequent in English, and rare as words of other languages.
ENGLISH = re.compile("the|and|you|that|this|with|for|have|are|not|it|but|they|what|your")
LEAST_SHARE = 0.05


def language_of(texts: Sequence[Text]) -> str:
    """Return "en" if enough of the words are English function words, otherwise "other"."""
    spread = texts[:: max(len(texts) // 2000, 1)]
    words = [word for text in spread for word in re.findall(r"\w+", joined(text)[:2000].lower())]
    english = sum(bool(ENGLISH.fullmatch(word)) for word in words)
    return "en" if english >= LEAST_SHARE * len(words) else "other"

"""Assign items to splits and folds, by a hash of their content or by stratified sampling."""

import hashlib
import unicodedata
from collections.abc import Sequence

import numpy as np
import regex

from dissensus.data.annotations import Item
from dissensus.data.inputs import Text, is_blank

_PUNCTUATION = regex.compile(r"[\p{P}\p{Cf}\s`´ʼ]+")


class ByContent:
    """Assign each item by a hash of its text, or of its group.

    Duplicates stay together, and an item keeps its split when rows are added or sorted, or votes
    arrive. In exchange, split sizes are approximate and not stratified. An item moves only if a new
    item links its group to another, or if the file is so small that a split would be empty.
    """

    def __init__(self, items: Sequence[Item]) -> None:
        self.anchors = _anchors(items)

    def share_of(self, among: np.ndarray, share: float, part: str) -> np.ndarray:
        """Return a mask of about `share` of the items in `among`. `part` seeds the hash."""
        draws = self._draws(part)
        taken = among & (draws < share)
        if not taken.any() and len(np.unique(draws[among])) > 1:
            return among & (draws == draws[among].min())
        if taken.any() and np.array_equal(taken, among):
            return among & (draws < draws[among].max())
        return taken

    def folds(self, count: int) -> np.ndarray:
        """Return each item's fold."""
        draws = self._draws("evaluation")
        folds = (draws * count).astype(int)
        if len(np.unique(folds)) < count:
            distinct, rank = np.unique(draws, return_inverse=True)
            return rank * count // len(distinct)
        return folds

    def _draws(self, purpose: str) -> np.ndarray:
        """Return a deterministic, uniform number between 0 and 1 for each item."""
        digests = (hashlib.sha256(purpose.encode() + anchor).digest() for anchor in self.anchors)
        return np.array([int.from_bytes(digest[:6]) / 2**48 for digest in digests])


class ByStratum:
    """Sample systematically from the items sorted by stratum. It suits a corpus of fixed size."""

    def __init__(self, items: Sequence[Item], strata: Sequence[str]) -> None:
        hashes = [hashlib.sha256(item.key.encode()).digest() for item in items]
        self.order = np.array(sorted(range(len(items)), key=lambda row: (strata[row], hashes[row])))

    def share_of(self, among: np.ndarray, share: float, part: str) -> np.ndarray:
        rows = self.order[among[self.order]]
        taken_so_far = np.floor(np.arange(len(rows) + 1) * share + 0.5)
        return np.isin(np.arange(len(among)), rows[np.diff(taken_so_far) > 0])

    def folds(self, count: int) -> np.ndarray:
        return np.argsort(self.order) % count


def copy_key(text: Text) -> bytes:
    """Return a digest that ignores letter case, spacing and Unicode form."""
    fields = (" ".join(unicodedata.normalize("NFKC", field).casefold().split()) for field in text)
    return hashlib.sha256("\0".join(fields).encode(errors="replace")).digest()


def loose_key(text: Text) -> bytes:
    """Return a digest like `copy_key`'s that also ignores quotes, punctuation and spaces.

    It finds copies between files. A field that has nothing but punctuation keeps it.
    """
    return copy_key(tuple(_PUNCTUATION.sub("", field) or field for field in text))


def _anchors(items: Sequence[Item]) -> list[bytes]:
    """Return one key for each set of items linked by equal texts or groups (union-find)."""
    parent: dict[bytes, bytes] = {}

    def root(name: bytes) -> bytes:
        while (above := parent.get(name, name)) != name:
            parent[name] = name = parent.get(above, above)
        return name

    texts = [
        b"key " + item.key.encode() if is_blank(item.text) else b"text " + copy_key(item.text)
        for item in items
    ]
    for item, text in zip(items, texts, strict=True):
        if item.group:
            first, second = sorted([root(b"group " + item.group.encode()), root(text)])
            parent[second] = first
    return [root(text) for text in texts]

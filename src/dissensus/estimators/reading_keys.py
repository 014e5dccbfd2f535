"""The `data.*` keys that a model stores, so that it reads new files as it read its own.

Paths are not stored. Column names that identify annotators or items, as in a table with a column
for each, are stored as digests, because a model's folder is meant to be shared.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import plain

Keys = dict[str, Any]  # nested as in the configuration, without defaults

DIGEST = "sha256:"
_NOT_STORED = {"path", "spans", "annotators", "language", "train_share"}


def reading_keys(data: DataSettings) -> Keys:
    """Return the keys to store with a model that was trained on `data`."""
    keys = data.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_STORED)
    return _with_private_names(keys, lambda name: name if name.startswith("#") else digest(name))


def with_names(keys: Keys, columns: Sequence[str]) -> Keys:
    """Replace each digest in stored keys with the name of the column that has it, if any."""
    names = {digest(column): column for column in columns}
    return _with_private_names(keys, lambda name: names.get(name, name))


def digest(column: str) -> str:
    """Return a short digest of a column's name, ignoring its case and punctuation."""
    return DIGEST + hashlib.sha256(plain(column).encode(errors="replace")).hexdigest()[:12]


def _with_private_names(keys: Keys, change: Callable[[str], str]) -> Keys:
    """Apply `change` to each column name that may identify an annotator or an item."""
    columns = dict(keys.get("columns", {}))
    for role in columns.keys() & {"votes", "items"}:
        ranges = [name.split("..", 1) for name in columns[role]]
        if sum(map(len, ranges)) > 1:
            columns[role] = ["..".join(map(change, ends)) for ends in ranges]
    return keys | {"columns": columns} if columns else keys

"""Each item's value in the columns that have no role, from all of its rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dissensus.data.annotations import LABEL_SEPARATOR
from dissensus.data.words import encodable
from dissensus.readers.tables import as_text, trimmed
from dissensus.readers.votes.vote_file import ItemBuilder, VoteFile

_ITEM, _GROUP = 0, 1  # column keys that no name in a file can equal


class Attributes(NamedTuple):
    """`extras` and `groups` are keyed by the item's position."""

    extras: dict[int, dict[str, str]]
    groups: dict[int, str]
    varying: list[str]  # the columns that differ between the rows of most items


def item_attributes(files: list[VoteFile], position: Mapping[ItemBuilder, int]) -> Attributes:
    """Take each item's commonest value in each column. A tie goes to the first in the alphabet."""
    found = Attributes({}, {}, [])
    frames = [
        pd.DataFrame(file.attributes, columns=_keys(file), dtype=object)
        for file in files
        if file.attributes
    ]
    if not frames:
        return found
    rows = pd.concat(frames, ignore_index=True)
    items = np.array([position.get(item, -1) for item in rows.pop(_ITEM).to_numpy()])
    with_several_rows = np.count_nonzero(np.bincount(items[items >= 0]) > 1)
    for name, cells in rows.items():
        values = pd.DataFrame({"item": items, "value": list(map(_as_value, cells.to_numpy()))})
        if name != _GROUP and files[0].labels.missing:
            values["value"] = values["value"].map(files[0].labels.without_missing)
        counts = values[(values["value"] != "") & (items >= 0)].groupby(["item", "value"]).size()
        ranked = counts.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        is_outranked = ranked.duplicated("item")
        commonest = dict(ranked[~is_outranked].to_numpy(object).tolist())
        if name == _GROUP:
            found.groups.update(commonest)
            continue
        for item, value in commonest.items():
            found.extras.setdefault(item, {})[name] = value
        if 2 * ranked["item"][is_outranked].nunique() > with_several_rows:
            found.varying.append(name)
    return found


def _keys(file: VoteFile) -> list[Any]:
    return [_ITEM, *[_GROUP] * bool(file.columns.group), *file.columns.extras]


def _as_value(cell: Any) -> str:
    if isinstance(cell, list):
        cell = LABEL_SEPARATOR.join(map(as_text, cell))
    return encodable(trimmed(cell))

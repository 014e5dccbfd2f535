"""A corpus: its views as `datasets.Dataset`, whatever file it came from.

The `paragraph` view holds whole texts, with the columns `id` (as in the source), `key`
(unique in the corpus), `text`, `split` and `stratum`, then one column for each label. Any
other view holds parts of them, with `id`, `text` and the `paragraph_id` that they follow.
"""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datasets import Dataset

Views = dict[str, "Dataset"]


@dataclass(frozen=True)
class Corpus:
    name: str
    views: Views
    classes: dict[str, list[str]]  # for the columns whose classes have a fixed order
    counts: dict[str, int]
    notes: list[str] = field(default_factory=list)
    sample: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the content, whatever the file's name or format."""
        digest = hashlib.sha256()
        for _, view in sorted(self.views.items()):
            for name in sorted(view.column_names):
                digest.update(json.dumps([name, column(view, name)]).encode())
        return digest.hexdigest()[:16]


def dataset(columns: dict[str, list[Any]]) -> "Dataset":
    from datasets import Dataset

    return Dataset.from_dict(columns)


def column(view: "Dataset", name: str) -> list[Any]:
    """A whole column as a list, far quicker than iterating over `view[name]`."""
    return view.select_columns(name).with_format("arrow")[:][name].to_pylist()

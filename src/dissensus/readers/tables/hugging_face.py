"""A Hugging Face Dataset or DatasetDict, in memory or as `save_to_disk` leaves it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Row, Table


def is_saved_in(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("state.json", "dataset_dict.json"))


def read_folder(folder: Path) -> Table:
    from datasets import load_from_disk

    try:
        stored = load_from_disk(str(folder))
    except (OSError, ValueError, KeyError):
        raise DissensusError(
            f"{folder} is no whole Hugging Face dataset. Save it again, or name a file in it."
        ) from None
    return read(stored, folder)


def read(stored: Any, source: object = "The Dataset") -> Table:
    """A dictionary's names become the column `split`."""
    from datasets import Dataset, DatasetDict

    if not isinstance(stored, Dataset | DatasetDict):
        kind = type(stored).__name__
        raise DissensusError(f"Expected a DataFrame, a Dataset or a path, and found a {kind}.")
    stored = stored.with_format(None)
    parts = dict(stored) if isinstance(stored, DatasetDict) else {"": stored}

    def rows() -> Iterator[Row]:
        for split, part in parts.items():
            features = part.features
            for row in part:
                cells = {name: _named(value, features[name]) for name, value in row.items()}
                yield {"split": split, **cells} if len(parts) > 1 else cells

    columns = [name for part in parts.values() for name in part.column_names]
    if len(parts) > 1:
        columns.append("split")
    return Table(source, list(dict.fromkeys(columns)), lambda: enumerate(rows(), start=1), "row")


def _named(value: Any, feature: Any) -> Any:
    """A class by its name, where the dataset stores its number."""
    if isinstance(value, list):
        return [_named(part, getattr(feature, "feature", None)) for part in value]
    if hasattr(feature, "int2str") and value is not None:
        return feature.names[value] if value >= 0 else None
    return value

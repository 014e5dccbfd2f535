"""Tables with typed columns: a DataFrame, a Hugging Face dataset, or a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Row, Table, grid


def read_in_memory(source: Any) -> Table:
    """Read a DataFrame, whose index is a column too if it has a name, or a dataset."""
    import pandas as pd  # which predicting from a file does not need

    if not isinstance(source, pd.DataFrame):
        return _read_dataset(source, "The Dataset")
    has_index = any(source.index.names) and {*source.index.names}.isdisjoint(source.columns)
    frame = source.reset_index() if has_index else source
    frame = frame.astype(object).where(frame.notna(), None)
    if not any(header := list(map(str, frame.columns))):
        raise DissensusError("The DataFrame is empty. Give one with columns and rows.")

    def cells() -> Iterator[tuple[int, list[Any]]]:
        return enumerate(map(_builtin, frame.itertuples(index=False, name=None)), start=1)

    return grid("The DataFrame", header, cells, "row")


def is_saved_dataset(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("state.json", "dataset_dict.json"))


def read_saved_dataset(folder: Path) -> Table:
    from datasets import load_from_disk

    try:
        return _read_dataset(load_from_disk(str(folder)), folder)
    except (OSError, ValueError, KeyError):
        advice = "Save it again, or name a file in it."
        raise DissensusError(f"{folder} is not a complete Hugging Face dataset. {advice}") from None


def read_parquet(path: Path) -> Table:
    def rows() -> Iterator[Row]:
        count = 0
        with _open_parquet(path) as file:
            for batch in file.iter_batches(batch_size=4096):
                count += len(batch)
                yield from batch.to_pylist()
            if count != file.metadata.num_rows:
                raise ValueError("rows are missing")

    with _open_parquet(path) as file:
        return Table(path, file.schema_arrow.names, lambda: enumerate(rows(), start=1), "row")


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    with path.open("rb") as stream:
        try:
            yield parquet.ParquetFile(stream, page_checksum_verification=True)
        except (ArrowException, OSError, ValueError, OverflowError):
            advice = "Export or copy it again."
            raise DissensusError(f"{path} is damaged, or is not a Parquet file. {advice}") from None


def _read_dataset(stored: Any, source: object) -> Table:
    """Read a Dataset, or a DatasetDict whose keys become the column `split`."""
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
                cells = {name: _class_names(value, features[name]) for name, value in row.items()}
                yield {"split": split, **cells} if len(parts) > 1 else cells

    columns = [name for part in parts.values() for name in part.column_names]
    columns += ["split"] * (len(parts) > 1)
    return Table(source, list(dict.fromkeys(columns)), lambda: enumerate(rows(), start=1), "row")


def _class_names(value: Any, feature: Any) -> Any:
    """Replace the numbers of a ClassLabel by its names."""
    if isinstance(value, list):
        return [_class_names(part, getattr(feature, "feature", None)) for part in value]
    if hasattr(feature, "int2str") and value is not None:
        return feature.names[value] if value >= 0 else None
    return value


def _builtin(cell: Any) -> Any:
    """Replace numpy's arrays and numbers by Python's, at any depth."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, list | tuple | set):
        return [part if type(part) is str else _builtin(part) for part in cell]
    return {name: _builtin(x) for name, x in cell.items()} if isinstance(cell, dict) else cell

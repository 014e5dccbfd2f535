"""A pandas DataFrame."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Table, grid

if TYPE_CHECKING:
    import pandas as pd


def read(source: "pd.DataFrame") -> Table:
    """A named index is a column too."""
    frame = source
    if any(source.index.names) and not set(source.index.names) & set(source.columns):
        frame = source.reset_index()
    frame = frame.astype(object).where(frame.notna(), None)
    header = [str(name) for name in frame.columns]
    if not any(header):
        raise DissensusError("The DataFrame is empty. Give one with columns and rows.")

    def cells() -> Iterator[tuple[int, list[Any]]]:
        for number, row in enumerate(frame.itertuples(index=False, name=None), start=1):
            yield number, [_builtin(cell) for cell in row]

    return grid("The DataFrame", header, cells, "row")


def _builtin(cell: Any) -> Any:
    """With Python's lists and numbers in place of numpy's, at any depth."""
    if isinstance(cell, str):
        return cell
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | tuple | set):
        return [_builtin(part) for part in cell]
    if isinstance(cell, dict):
        return {name: _builtin(part) for name, part in cell.items()}
    return cell

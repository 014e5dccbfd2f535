"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Row, Table


def read(path: Path) -> Table:
    with _opened(path) as file:
        columns = file.schema_arrow.names

    def rows() -> Iterator[Row]:
        count = 0
        with _opened(path) as file:
            for batch in file.iter_batches(batch_size=4096):
                count += len(batch)
                yield from batch.to_pylist()
            if count != file.metadata.num_rows:
                raise _damaged(path)

    return Table(path, columns, lambda: enumerate(rows(), start=1), "row")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    with path.open("rb") as stream:
        try:
            yield parquet.ParquetFile(stream, page_checksum_verification=True)
        except (ArrowException, OSError, ValueError, OverflowError):
            raise _damaged(path) from None


def _damaged(path: Path) -> DissensusError:
    return DissensusError(f"{path} is damaged, or is no Parquet file. Export or copy it again.")

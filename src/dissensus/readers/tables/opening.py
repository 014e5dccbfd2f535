"""From what the user names to tables: which files, and which container each is."""

import os
import re
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables import delimited, frames, hugging_face, objects, parquet, workbook
from dissensus.readers.tables.headers import IsHeader
from dissensus.readers.tables.table import Table
from dissensus.readers.tables.text import check_file

DELIMITED, PLAIN_TEXT = (".csv", ".tsv", ".tab"), (".txt", "")
WORKBOOKS, OBJECTS, PARQUET = (".xlsx", ".xlsm"), (".json", ".jsonl", ".ndjson"), (".parquet",)
ARCHIVES = (".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz", ".7z")
FORMATS = "CSV, TSV, xlsx, JSON, JSONL or Parquet"


def open_table(source: Any, is_header: IsHeader) -> Table:
    """From a path, a DataFrame, a Dataset or a DatasetDict.

    Where a title may stand above the header, `is_header` tells them apart.
    """
    if not isinstance(source, str | os.PathLike):
        import pandas as pd

        is_frame = isinstance(source, pd.DataFrame)
        return frames.read(source) if is_frame else hugging_face.read(source)
    path = Path(source).expanduser()
    if path.is_dir():
        return hugging_face.read_folder(path)
    check_file(path)
    suffix = (
        ".json" if path.name.isdecimal() else path.suffix.lower()
    )  # as in Label Studio's storage
    if suffix in DELIMITED + PLAIN_TEXT:
        return delimited.read(path, is_header)
    if suffix in WORKBOOKS:
        return workbook.read(path, is_header)
    if suffix in OBJECTS:
        return objects.read(path)
    if suffix in PARQUET:
        return parquet.read(path)
    if suffix in ARCHIVES:
        raise DissensusError(f"{path} is an archive. Unpack it, and name its files or its folder.")
    raise DissensusError(f"Cannot read {path}. Save it as {FORMATS}.")


def sources(source: Any) -> list[Any]:
    """What to open: one table, each of a list, or each in a folder. No file comes twice."""
    if isinstance(source, list | tuple):
        if not source:
            raise DissensusError("The list of files is empty. Name at least one.")
        parts = [part for entry in source for part in sources(entry)]
        unique = {part.resolve() if isinstance(part, Path) else id(part): part for part in parts}
        return list(unique.values())
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source).expanduser()
    if not path.is_dir() or hugging_face.is_saved_in(path):
        return [path]
    files = _tables(path, "*") or _tables(path, "*/*")
    if not files:
        raise DissensusError(f"The folder {path} holds no {FORMATS} file. Name the files.")
    return files


def _tables(folder: Path, pattern: str) -> list[Path]:
    """In the order that a person expects, with week9 before week10."""
    files = [
        path
        for path in folder.glob(pattern)
        if (
            path.suffix.lower() in DELIMITED + WORKBOOKS + OBJECTS + PARQUET
            or path.name.isdecimal()
        )
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))

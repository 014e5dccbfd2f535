"""From what the user names to tables: which files, and which container each is."""

import os
import re
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables import (
    brat,
    delimited,
    frames,
    hugging_face,
    objects,
    parquet,
    workbook,
)
from dissensus.readers.tables.headers import IsHeader
from dissensus.readers.tables.table import Table
from dissensus.readers.tables.text import check_file, open_text

DELIMITED, PLAIN_TEXT = (".csv", ".tsv", ".tab"), (".txt", "")
WORKBOOKS, OBJECTS, PARQUET = (".xlsx", ".xlsm"), (".json", ".jsonl", ".ndjson"), (".parquet",)
FORMATS = "CSV, TSV, xlsx, JSON, JSONL or Parquet"
_AS_A_TABLE = "Save it as a table with the columns text, annotator and label."
_AS_SPANS = (
    "Export it as brat standoff, or convert it to a table with the columns text, annotator and "
    'spans, each span as [start, end, "LABEL"].'
)
# Formats that we do not read: a pattern for the suffix and the first characters, and the advice.
UNREAD_FORMATS = {
    "WebAnno TSV": (r"\S* #FORMAT=WebAnno", _AS_SPANS),
    "CoNLL": (r"\.(conll\w*|iob2?|bio) |\S* -DOCSTART-", _AS_SPANS),
    "UIMA CAS": (r'\.xmi |\.json \{\s*"(%TYPES|%HEADER|_context)"', _AS_SPANS),
    "spaCy's binary format": (r"\.spacy ", _AS_SPANS),
    "XML": (r"\.xml ", _AS_A_TABLE),
    "a spreadsheet in an old or other format": (r"\.(xls|ods|numbers) ", "Save it as xlsx or CSV."),
    "an archive": (
        r"\.(zip|gz|tar|tgz|bz2|xz|7z) ",
        "Unpack it, and name its files or its folder.",
    ),
}
PARALLEL_FILES = (
    "Parallel files, with a text on each line of one and its label on that line of another, cannot "
    "be read. Paste them side by side into one table with the columns text and label."
)


def open_table(source: Any, is_header: IsHeader) -> Table:
    """From a path, a DataFrame, a Dataset or a DatasetDict.

    Where a title may stand above the header, `is_header` tells them apart.
    """
    if not isinstance(source, str | os.PathLike):
        import pandas as pd

        is_frame = isinstance(source, pd.DataFrame)
        return frames.read(source) if is_frame else hugging_face.read(source)
    path = Path(source).expanduser()
    if brat.annotation_files(path):
        return brat.read(path)
    if path.is_dir():
        return hugging_face.read_folder(path)
    check_file(path)
    _refuse_unread_format(path)
    # Label Studio's storage names each JSON file by a bare number.
    suffix = ".json" if path.name.isdecimal() else path.suffix.lower()
    if suffix in DELIMITED + PLAIN_TEXT:
        return delimited.read(path, is_header)
    if suffix in WORKBOOKS:
        return workbook.read(path, is_header)
    if suffix in OBJECTS:
        return objects.read(path)
    if suffix in PARQUET:
        return parquet.read(path)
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
    if brat.annotation_files(path) and not _tables(path, "*"):
        return [path]
    if not files:
        others = sorted(file for file in path.glob("*") if file.is_file())
        for file in others:
            _refuse_unread_format(file)
        refuse_parallel_files(others)
        raise DissensusError(f"The folder {path} holds no {FORMATS} file. Name the files.")
    return files


def refuse_parallel_files(parts: list[Any]) -> None:
    """Refuse several .txt files of which one has a bare label on each line."""
    paths = [part for part in parts if isinstance(part, Path) and part.suffix.lower() == ".txt"]
    for path in paths if paths[1:] else ():
        with open_text(path) as file:
            lines = file.read(4096).splitlines()
        if len(set(lines)) < len(lines) / 2 and not any(re.search("[,;\t]", x) for x in lines):
            raise DissensusError(f"{path} holds labels without their texts. {PARALLEL_FILES}")


def natural_order(path: object) -> str:
    """Return a sort key that puts week9 before week10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _refuse_unread_format(path: Path) -> None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = f"{path.suffix.lower()} {file.read(100)}"
    for name, (pattern, advice) in UNREAD_FORMATS.items():
        if re.match(pattern, start):
            raise DissensusError(f"{path} is {name}, which cannot be read. {advice}")


def _tables(folder: Path, pattern: str) -> list[Path]:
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
    return sorted(files, key=natural_order)

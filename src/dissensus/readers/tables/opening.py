"""Find the files that the user names, and opening each as a table."""

import os
import re
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables import brat, columnar, delimited, objects, workbook
from dissensus.readers.tables.table import IsHeader, Table
from dissensus.readers.tables.text import check_file, open_text

DELIMITED, PLAIN_TEXT = (".csv", ".tsv", ".tab"), (".txt", "")
WORKBOOKS, OBJECTS, PARQUET = (".xlsx", ".xlsm"), (".json", ".jsonl", ".ndjson"), (".parquet",)
FORMATS = "CSV, TSV, xlsx, JSON, JSONL or Parquet"
_AS_SPANS = (
    "Export it as brat standoff, or convert it to a table with the columns text, annotator and "
    'spans, each span as [start, end, "LABEL"].'
)
# Formats that we do not read: a pattern for the suffix and the first characters, and the advice.
UNREAD_FORMATS = {
    "WebAnno TSV": (r"\S* #FORMAT=WebAnno", _AS_SPANS),
    "CoNLL": (r"\.(conll\w*|iob2?|bio) |\S* -DOCSTART-", _AS_SPANS),
    "UIMA CAS": (r'\.xmi |\.json \{\s*"(%TYPES|%HEADER|_context)"', _AS_SPANS),
    "a spaCy DocBin": (r"\.spacy ", _AS_SPANS),
    "XML": (r"\.xml ", "Convert it to a table with the columns text, annotator and label."),
    "a spreadsheet in another format": (r"\.(xls|ods|numbers) ", "Save it as xlsx or CSV."),
    "an archive": (r"\.(zip|gz|tar|tgz|bz2|xz|7z) ", "Unpack it, and name its files or folder."),
}


def open_table(source: Any, is_header: IsHeader) -> Table:
    """Open a path, a DataFrame, a Dataset or a DatasetDict. `is_header` tells it from a title."""
    if not isinstance(source, str | os.PathLike):
        return columnar.read_in_memory(source)
    path = Path(source).expanduser()
    if brat.annotation_files(path):
        return brat.read(path)
    if path.is_dir():
        return columnar.read_saved_dataset(path)
    check_file(path)
    _refuse_unread_format(path)
    if (suffix := _suffix(path)) in DELIMITED + PLAIN_TEXT:
        return delimited.read(path, is_header)
    if suffix in WORKBOOKS:
        return workbook.read(path, is_header)
    if suffix in OBJECTS + PARQUET:
        return objects.read(path) if suffix in OBJECTS else columnar.read_parquet(path)
    raise DissensusError(f"Cannot read {path}. Save it as {FORMATS}.")


def sources(source: Any) -> list[Any]:
    """Expand lists and folders into the things to open, each only once."""
    if isinstance(source, list | tuple):
        if not source:
            raise DissensusError("The list of files is empty. Name at least one.")
        parts = [part for entry in source for part in sources(entry)]
        unique = {part.resolve() if isinstance(part, Path) else id(part): part for part in parts}
        return list(unique.values())
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source).expanduser()
    if not path.is_dir() or columnar.is_saved_dataset(path):
        return [path]
    is_brat = bool(brat.annotation_files(path))
    if files := _tables_in(path, "*") or ([path] if is_brat else _tables_in(path, "*/*")):
        return files
    for file in (others := sorted(file for file in path.glob("*") if file.is_file())):
        _refuse_unread_format(file)
    refuse_parallel_files(others)
    raise DissensusError(f"The folder {path} holds no {FORMATS} file. Name the files.")


def refuse_parallel_files(parts: list[Any]) -> None:
    """Refuse several .txt files of which one has a bare label on each line."""
    paths = [part for part in parts if isinstance(part, Path) and part.suffix.lower() == ".txt"]
    for path in paths if paths[1:] else ():
        with open_text(path) as file:
            lines = file.read(4096).splitlines()
        if len(set(lines)) < len(lines) / 2 and not any(re.search("[,;\t]", x) for x in lines):
            raise DissensusError(
                f"{path} holds labels without their texts. Parallel files, with a text on each "
                "line of one and its label on that line of another, cannot be read. Paste them "
                "side by side into one table with the columns text and label."
            )


def natural_order(path: object) -> str:
    """Return a sort key that puts week9 before week10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _refuse_unread_format(path: Path) -> None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = f"{path.suffix.lower()} {file.read(100)}"
    for name, (pattern, advice) in UNREAD_FORMATS.items():
        if re.match(pattern, start):
            raise DissensusError(f"{path} is {name}, which cannot be read. {advice}")


def _suffix(path: Path) -> str:
    """Return a file's suffix. Label Studio's storage names its JSON files by a bare number."""
    return ".json" if path.name.isdecimal() else path.suffix.lower()


def _tables_in(folder: Path, pattern: str) -> list[Path]:
    """Return a folder's tables, without hidden files and Excel's lock files."""
    suffixes, hidden = DELIMITED + WORKBOOKS + OBJECTS + PARQUET, re.compile(r"(^|/)(\.|~\$)")
    tables = (path for path in folder.glob(pattern) if _suffix(path) in suffixes and path.is_file())
    shown = (path for path in tables if not hidden.search(path.relative_to(folder).as_posix()))
    return sorted(shown, key=natural_order)

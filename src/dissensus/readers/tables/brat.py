"""brat standoff: a .txt file for each document, with its spans in a .ann file beside it."""

import re
from pathlib import Path

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Row, Table
from dissensus.readers.tables.text import open_text

_SPAN = re.compile(r"T\w+\t(?P<label>\S+) (?P<offsets>\d+ \d+(;\d+ \d+)*)\t?(?P<quote>.*)")


def annotation_files(path: Path) -> list[Path]:
    """Return the .ann files in a folder or its subfolders, or the path itself if it is one."""
    found = [path] if path.is_file() else [*path.glob("*.ann"), *path.glob("*/*.ann")]
    return sorted(file for file in found if file.suffix == ".ann" and file.name[0] != ".")


def read(path: Path) -> Table:
    """Read a row for each .ann file. Subfolders that share documents are annotators."""
    files, other_lines = annotation_files(path), list[str]()
    rows = [_row(file, other_lines) for file in files]
    have_copies = len({(row["id"], row["text"]) for row in rows}) < len(rows)
    for file, row in zip(files, rows, strict=True):
        if have_copies:
            row["annotator"] = file.parent.name
        elif path.is_dir() and file.parent != path:
            row |= {"id": f"{file.parent.name}/{file.stem}", "subset": file.parent.name}
    notes = ["brat standoff: a vote for each .ann file."]
    if other_lines:
        notes.append(f"Relations, events, attributes and notes, not read: {len(other_lines):,}.")
    return Table(path, list(rows[-1]), lambda: enumerate(rows, start=1), ".ann file", notes)


def _row(file: Path, other_lines: list[str]) -> Row:
    with open_text(file.with_suffix(".txt")) as text, open_text(file) as lines:
        spans = []
        for number, line in enumerate(lines, start=1):
            if match := _SPAN.fullmatch(line.rstrip("\r\n")):
                fragments = [part.split() for part in match["offsets"].split(";")]
                quote = "" if fragments[1:] else match["quote"]
                known = {"label": match["label"], "text": quote}
                spans += [{"start": start, "end": end, **known} for start, end in fragments]
            elif line.startswith("T"):
                raise DissensusError(
                    f"{file}, line {number}: this is not a brat span. Write it as "
                    '"T1<tab>LABEL START END<tab>WORDS".'
                )
            elif line.strip():
                other_lines.append(line)
        return {"id": file.stem, "text": text.read(), "spans": spans}

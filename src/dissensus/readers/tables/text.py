"""Open a text file in whichever encoding it was saved."""

import json
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_path

from dissensus.errors import DissensusError

MAX_FILE_BYTES = 2 * 10**9
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is pandas' missing value
# The first that decodes the file, and how Python reads it without its byte-order mark.
ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "utf_32": "utf-32", "cp1252": "cp1252"}


def check_file(path: Path) -> None:
    if not path.is_file():
        raise DissensusError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DissensusError(f"{path} is over the limit of {MAX_FILE_BYTES / 1e9:g} GB. Split it.")


def open_text(path: Path) -> TextIO:
    check_file(path)
    stat = path.stat()
    return path.open(encoding=_encoding(path, stat.st_mtime_ns, stat.st_size), newline="")


def encoding_notes(path: Path) -> list[str]:
    with open_text(path) as file:
        is_windows = file.encoding == "cp1252"
    return ["This is not UTF-8, so it was read as Windows-1252."] if is_windows else []


@lru_cache
def _encoding(path: Path, *version: int) -> str:
    """Return a byte-order mark's encoding, else UTF-8, else Windows-1252. Cached by `version`."""
    # With no threshold, every encoding that decodes the file matches, however its text looks.
    found = from_path(path, threshold=inf, cp_isolation=[*ENCODINGS], preemptive_behaviour=False)
    if not found:
        raise DissensusError(f"{path} is in an unknown or mixed encoding. Save it as UTF-8.")
    return ENCODINGS[min((match.encoding for match in found), key=[*ENCODINGS].index)]


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise DissensusError(
            f"{path}, line {line + error.lineno - 1}: this is not valid JSON ({error.msg}). "
            "Correct that line, or export the file again."
        ) from None
    except RecursionError:
        raise too_deep(f"{path}, line {line}") from None
    except ValueError:
        raise DissensusError(f"{path} holds a number too long to read. Put it in quotes.") from None


def too_deep(place: object) -> DissensusError:
    return DissensusError(f"{place}: this JSON is nested too deeply. Export it as a list of rows.")


def read_json_file(path: Path) -> Any:
    with open_text(path) as file:
        return parse_json(file.read(), path)

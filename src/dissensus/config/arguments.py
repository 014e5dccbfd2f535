"""From the KEY=VALUE arguments of a command to the keywords that Python callers give."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dissensus.config import data, schema
from dissensus.errors import DissensusError

# One value of several: in brackets, in quotes, or up to the next comma.
_VALUE = re.compile(r"""\s*(\[[^\[\]]*\]|'[^']*'|"[^"]*"|[^,]+)\s*(?:,|$)""")


@dataclass(frozen=True)
class Arguments:
    jobs: list[dict[str, Any]]  # each job's values, by dotted key
    launching: list[str]  # the arguments for Hydra itself, such as hydra/launcher=joblib


def parse_arguments(arguments: Sequence[str], multirun: bool = False) -> Arguments:
    choices: dict[str, list[Any]] = {}
    launching = []
    for argument in arguments:
        typed, separator, text = argument.partition("=")
        key = typed.lstrip("+")
        if not separator:
            raise DissensusError(f'"{argument}" is not of the form KEY=VALUE, such as seed=2.')
        if re.match(r"hydra[./]", key):
            launching.append(argument)
            continue
        is_free = data.FREE_TEXT.fullmatch(key) or schema.FREE_TEXT.fullmatch(key)
        choices[key] = _as_typed(text, multirun) if is_free else _as_hydra_reads(key, text)
        if len(choices[key]) > 1 and not multirun:
            raise DissensusError(
                f"{argument} lists several values. Add -m to sweep over them, "
                f"or write {key}=[{text}] for a list."
            )
    jobs = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return Arguments(jobs, launching)


def _as_typed(text: str, multirun: bool) -> list[Any]:
    """Paths and names keep their spaces, accents and `${`. Only brackets make a list."""
    if not text or _is_path(text):
        return [None if text == "null" else text]
    return [_name_or_list(value) for value in (_VALUE.findall(text) if multirun else [text])]


def _name_or_list(text: str) -> str | list[str] | None:
    if text.startswith("[") and text.endswith("]"):
        return [_unquoted(name.strip()) for name in _VALUE.findall(text[1:-1])]
    return None if text == "null" else _unquoted(text)


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0])
    return text


def _is_path(text: str) -> bool:
    try:
        return Path(text).exists()
    except OSError:  # a long list is too long for a file's name
        return False


def _as_hydra_reads(key: str, text: str) -> list[Any]:
    """Numbers, lists, maps and sweeps such as 1,2,3 or range(1,4)."""
    parser = OverridesParser.create()
    try:
        override = parser.parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [override.value()]
        values = override.sweep_string_iterator()
        return [parser.parse_override(f"key={value}").value() for value in values]
    except HydraException:
        if not text.isascii():  # names in a script that its grammar lacks, as in aux=[情感]
            return _as_typed(text, multirun=True)
        raise DissensusError(
            f"Cannot read {key}={text}. A list looks like [a,b]; "
            "put single quotes around a value with unusual characters."
        ) from None

"""From the KEY=VALUE arguments of a command to the keywords that Python callers give."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.errors import HydraException

from dissensus.config import data, schema
from dissensus.errors import DissensusError

# One value of several: in brackets, in quotes, or up to the next comma.
_VALUE = re.compile(r"""\s*(\[[^\[\]]*\]|'[^']*'|"[^"]*"|[^,]+)\s*(?:,|$)""")


TRIALS, USUAL_TRIALS = "search.trials", 10


class Range(NamedTuple):
    """The values that a search may give a key: `interval(low,high)`."""

    low: float
    high: float
    log: bool  # whether it is searched by ratios, as suits a λ or a learning rate


@dataclass(frozen=True)
class Arguments:
    jobs: list[dict[str, Any]]  # each job's values, by dotted key
    launching: list[str]  # the arguments for Hydra itself, such as hydra/launcher=joblib
    searched: dict[str, Range]  # by dotted key
    trials: int


def parse_arguments(arguments: Sequence[str], multirun: bool = False) -> Arguments:
    choices: dict[str, list[Any]] = {}
    launching = []
    for argument in arguments:
        typed, separator, text = argument.partition("=")
        key = typed.lstrip("+")
        if not separator:
            raise DissensusError(f'"{argument}" is not of the form KEY=VALUE, such as seed=2.')
        if re.match(r"hydra\b", key):
            launching.append(argument)
            continue
        as_of_data = re.sub(r"^views\.[^.]+", "data", key)
        is_free = data.FREE_TEXT.fullmatch(as_of_data) or schema.FREE_TEXT.fullmatch(key)
        choices[key] = _as_typed(text, multirun) if is_free else _as_hydra_reads(key, text)
        if isinstance(choices[key][0], Range) and not multirun:
            raise DissensusError(f"{argument} is a search. Give it to train with -m.")
        if len(choices[key]) > 1 and not multirun:
            raise DissensusError(
                f"{argument} lists several values. Add -m to sweep over them, "
                f"or write {key}=[{text}] for a list."
            )
    searched = {key: value for key, [value, *_] in choices.items() if isinstance(value, Range)}
    if TRIALS in choices and not searched:
        raise DissensusError(
            f"{TRIALS} needs a key to search. Add -m and one such as 'aux_weight=interval(0.05,2)'."
        )
    trials, *others = choices.pop(TRIALS, [USUAL_TRIALS])
    if others or type(trials) is not int or trials < 1:
        raise DissensusError(f"{TRIALS} must be one whole number from 1.")
    fixed = {key: values for key, values in choices.items() if key not in searched}
    jobs = [dict(zip(fixed, values, strict=True)) for values in product(*fixed.values())]
    return Arguments(jobs, launching, searched, trials)


def _as_typed(text: str, multirun: bool) -> list[Any]:
    """Paths and names keep their spaces, accents and `${`. Only brackets make a list."""
    if not text or _is_path(text):
        return [None if text == "null" else text]
    return [_name_or_list(value) for value in (multirun and _VALUE.findall(text)) or [text]]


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
        if isinstance(interval := override.value(), IntervalSweep):
            return [_range(f"{key}={text}", interval)]
        if not (values := list(override.sweep_string_iterator())):
            raise DissensusError(f"{key}={text} holds no value. Write the lower end first.")
        return [parser.parse_override(f"key={value}").value() for value in values]
    except HydraException:
        if "interval(" in text:
            raise DissensusError(f"Cannot read {key}={text}. Write interval(LOW,HIGH).") from None
        if not text.isascii():  # names in a script that its grammar lacks, as in aux=[情感]
            return _as_typed(text, multirun=True)
        raise DissensusError(
            f"Cannot read {key}={text}. A list looks like [a,b]; "
            "put single quotes around a value with unusual characters."
        ) from None


def _range(argument: str, interval: Any) -> Range:
    low, high, is_tagged = interval.start, interval.end, "log" in interval.tags
    if not low < high:
        raise DissensusError(f"{argument} is reversed or empty. Write the lower end first.")
    if is_tagged and low <= 0:
        raise DissensusError(f"{argument} has no logarithm at {low:g}. Start it above 0.")
    return Range(low, high, log=is_tagged or 0 < 10 * low <= high)

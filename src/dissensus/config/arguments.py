"""Parse a command's KEY=VALUE arguments into the keywords that Python callers give."""

import os
import re
from collections.abc import Sequence
from enum import Enum
from itertools import product
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dissensus.config import data, schema
from dissensus.errors import DissensusError

TRIALS, DEFAULT_TRIALS = "search.trials", 10
# One of several comma-separated values. A comma in brackets, quotes or ${...} does not end it.
_VALUE = re.compile(r"""\s*(\[[^\[\]]*\]|'[^']*'|"[^"]*"|(?:\$\{[^}]*\}|[^,])+)\s*(?:,|$)""")


class Override(Enum):
    REMOVE = "~"  # the value that `~key` gives a key


class Range(NamedTuple):
    """The values that a search may give a key: `interval(low,high)`."""

    low: float
    high: float
    log: bool  # whether it is searched on a log scale, as suits a λ or a learning rate


class Arguments(NamedTuple):
    jobs: list[dict[str, Any]]  # each job's values, by dotted key
    launching: list[str]  # the arguments for Hydra itself, such as hydra/launcher=joblib
    searched: dict[str, Range]  # by dotted key
    trials: int


def parse_arguments(arguments: Sequence[str], multirun: bool = False) -> Arguments:
    """Parse Hydra-style overrides. With `multirun`, each combination of values is a job."""
    launching = [argument for argument in arguments if re.match(r"\+*hydra\b.*=", argument)]
    choices = dict(_parse_override(each, multirun) for each in arguments if each not in launching)
    searched = {key: value for key, [value, *_] in choices.items() if isinstance(value, Range)}
    if TRIALS in choices and not searched:
        raise DissensusError(f"{TRIALS} needs a key to search: -m 'KEY=interval(LOW,HIGH)'.")
    trials, *others = choices.pop(TRIALS, [DEFAULT_TRIALS])
    if others or type(trials) is not int or trials < 1:
        raise DissensusError(f"{TRIALS} must be one whole number from 1.")
    fixed = {key: values for key, values in choices.items() if key not in searched}
    jobs = [dict(zip(fixed, values, strict=True)) for values in product(*fixed.values())]
    return Arguments(jobs, launching, searched, trials)


def names_data(key: str) -> bool:
    """Return whether the key's value names a data file, or a column or a label in one."""
    as_main_corpus = re.sub(r"^views\.[^.]+", "data", key)
    return bool(data.FREE_TEXT.fullmatch(as_main_corpus)) or key.endswith(".column")


def _parse_override(argument: str, multirun: bool) -> tuple[str, list[Any]]:
    """Return the key, and each value that the argument gives it."""
    key, separator, text = argument.lstrip("+~").partition("=")
    if argument.startswith("~") == bool(separator):
        raise DissensusError(f'"{argument}" is not of the form KEY=VALUE or ~KEY, such as seed=2.')
    if not separator:
        return key, [Override.REMOVE]
    is_free_text = names_data(key) or schema.FREE_TEXT.fullmatch(key)
    values = _parse_free_text(text, multirun) if is_free_text else _parse_with_hydra(key, text)
    if not multirun and isinstance(values[0], Range):
        raise DissensusError(f"{argument} is a search. Give it to train with -m.")
    if not multirun and len(values) > 1:
        raise DissensusError(f"{argument} is a sweep. Add -m, or write {key}=[{text}] for a list.")
    return key, values


def _parse_free_text(text: str, multirun: bool) -> list[Any]:
    """Parse paths and names, which may hold characters that Hydra's grammar lacks."""
    if text != "null" and os.path.lexists(text):
        return [text]
    return [_name_or_list(value) for value in (multirun and _VALUE.findall(text)) or [text]]


def _name_or_list(text: str, is_in_list: bool = False) -> Any:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0])
    if text.startswith("[") and text.endswith("]") and not is_in_list:
        return [_name_or_list(name.strip(), True) for name in _VALUE.findall(text[1:-1])]
    return None if text == "null" and not is_in_list else text


def _parse_with_hydra(key: str, text: str) -> list[Any]:
    """Parse numbers, lists, maps, and sweeps such as 1,2,3 or range(1,4)."""
    parser = OverridesParser.create()
    try:
        override = parser.parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [override.value()]
        if override.is_interval_sweep():
            return [_range(f"{key}={text}", override.value())]
        if not (values := list(override.sweep_string_iterator())):
            raise DissensusError(f"{key}={text} holds no value. Write the lower end first.")
        return [parser.parse_override(f"key={value}").value() for value in values]
    except HydraException:
        if not text.isascii():  # names in a script that the grammar lacks, as in aux=[情感]
            return _parse_free_text(text, multirun=True)
        raise DissensusError(
            f"Cannot read {key}={text}. Write a list as [a,b] and a search as interval(LOW,HIGH), "
            "and put single quotes around a value with unusual characters."
        ) from None


def _range(argument: str, interval: Any) -> Range:
    low, high, is_tagged = interval.start, interval.end, "log" in interval.tags
    if not low < high:
        raise DissensusError(f"{argument} is reversed or empty. Write the lower end first.")
    if is_tagged and low <= 0:
        raise DissensusError(f"{argument} has no logarithm at {low:g}. Start it above 0.")
    return Range(low, high, log=is_tagged or 0 < 10 * low <= high)

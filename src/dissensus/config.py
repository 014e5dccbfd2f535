"""From KEY=VALUE arguments and the YAML in conf/ to checked settings."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from dissensus.checks import check
from dissensus.errors import DissensusError, unknown
from dissensus.settings import HeadSettings, Settings

_PACKAGED = Path(__file__).with_name("conf")
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "conf"

GROUPS = ("data", "model", "recipe", "logger", "experiment")
# Keys whose value is a path or a column's name: spaces and accents in it need no quoting.
FREE_TEXT = re.compile(r"out|encoder\.name|data\.(path|question|columns\.(?!votes)\w+)")


@contextmanager
def hydra_session() -> Iterator[None]:
    """Hydra, ready to compose, with its errors reworded as ours."""
    try:
        with initialize_config_dir(str(CONF), version_base="1.3", job_name="dissensus"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
        key = getattr(cause, "full_key", None)
        reason = str(cause).strip().splitlines()[0]
        raise DissensusError(f"Bad value for {key}: {reason}." if key else reason) from None


def load_settings(arguments: Sequence[str] = ()) -> Settings:
    """The settings of one run."""
    with hydra_session():
        [overrides] = expand(arguments, multirun=False)
        return compose_settings(overrides)


def expand(arguments: Sequence[str], multirun: bool) -> list[list[str]]:
    """Each job's overrides, spelt as Hydra wants them."""
    keys = _keys(OmegaConf.to_container(compose("config")))
    choices = []
    for argument in arguments:
        typed, separator, value = argument.partition("=")
        if not separator:
            raise DissensusError(f'"{argument}" is not of the form KEY=VALUE, such as seed=2.')
        key = typed.lstrip("+")
        values = _values(key, value, multirun)
        if len(values) > 1 and not multirun:
            raise DissensusError(
                f"{argument} lists several values. Add -m to sweep over them, "
                f"or write {key}=[{value}] for a list."
            )
        if key in GROUPS:
            _check_options(key, values)
        if key == "aux":
            values = [one if one.startswith("[") else f"[{one}]" for one in values]
        choices.append([f"{_spelling(typed, keys)}{separator}{one}" for one in values])
    return [list(overrides) for overrides in product(*choices)]


def compose_settings(overrides: Sequence[str]) -> Settings:
    config = compose("config", list(overrides), return_hydra_config=True)
    return to_settings(config, config.hydra.runtime.choices.task)


def to_settings(config: DictConfig, task: str) -> Settings:
    with open_dict(config):
        config.pop("hydra", None)
        config.task = task
    typed = OmegaConf.merge(OmegaConf.structured(Settings), config)
    settings = cast(Settings, OmegaConf.to_object(typed))
    check(settings)
    return settings


def _values(key: str, value: str, multirun: bool) -> list[str]:
    if FREE_TEXT.fullmatch(key) and value != "null" and not value.startswith(("'", '"')):
        parts = value.split(",") if multirun and not Path(value).exists() else [value]
        return [_quoted(part) for part in parts]
    if key == "data.columns.votes" and re.fullmatch(r"\[[^\[\]'\"]+\]", value):
        return [f"[{','.join(_quoted(name.strip()) for name in value[1:-1].split(','))}]"]
    try:
        override = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        raise DissensusError(
            f"Cannot read {key}={value}. A list looks like [a,b]; "
            "put single quotes around a value with unusual characters."
        ) from None
    return list(override.sweep_string_iterator()) if override.is_sweep_override() else [value]


def _quoted(text: str) -> str:
    """Hydra's quoting: a backslash is special only before a quote or at the end."""
    doubled = re.sub(r"(\\+)(?='|$)", r"\1\1", text)
    return "'" + doubled.replace("'", "\\'") + "'"


def _check_options(group: str, values: list[str]) -> None:
    options = [path.stem for path in (CONF / group).glob("*.yaml")]
    for value in values:
        if value not in options:
            raise unknown(group, value, options)


def _spelling(typed: str, keys: list[str]) -> str:
    """The key with the prefix that Hydra needs, so that users never have to add a +."""
    key = typed.lstrip("+")
    if re.match(r"hydra[./]", key):
        return typed
    if key in (*keys, *GROUPS, "task"):
        return key
    section, _, rest = key.partition(".")
    if section == "heads":
        part = rest.partition(".")[2]
        if part and part not in (valid := [field.name for field in fields(HeadSettings)]):
            raise unknown("key of a head", part, valid)
        return f"++{key}"
    if section == "trainer" and (key != typed or not get_close_matches(key, keys, cutoff=0.92)):
        return f"++{key}"  # checked against Lightning's own arguments before training
    raise unknown("key", key, {*keys, *GROUPS, "task"})


def _keys(node: Any, prefix: str = "") -> list[str]:
    if not isinstance(node, dict):
        return []
    return [
        key
        for name, child in node.items()
        for key in (f"{prefix}{name}", *_keys(child, f"{prefix}{name}."))
    ]

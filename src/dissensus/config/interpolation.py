"""OmegaConf's interpolation, such as `name: lam-${aux_weight}`, on the merged configuration."""

import re
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dissensus.config.arguments import is_existing_path, names_data
from dissensus.config.schema import Settings
from dissensus.config.trees import KeyPath, Tree, leaves, merge, schema_fields, section, with_value
from dissensus.errors import DissensusError

_RESOLVER_CACHE = OmegaConf.create()  # gives every job of a sweep the same ${now:...}
_KNOWN_REFERENCE = re.compile(r"\$\{(oc|now|" + "|".join(Settings.model_fields) + r")[.:}]")


def resolve(tree: Tree) -> Tree:
    """Return the tree with every interpolation resolved."""
    resolved = tree
    for path, value in leaves(tree):
        if "${" in str(value):
            resolved = with_value(resolved, path, resolved_value(tree, path))
        elif isinstance(value, str) and value == "???" and not {"missing", "columns"} & {*path}:
            raise DissensusError(f"{'.'.join(path)} is mandatory (???). Give it a value.")
    return resolved


def resolved_value(tree: Tree, path: KeyPath) -> Any:
    """Return one key's value, or None. An interpolation may also name a default of the schema."""
    value = reduce(section, path[:-1], tree).get(path[-1])
    if "${" not in str(value):
        return value
    try:
        config = OmegaConf.create(merge(_schema_defaults(), tree), flags={"allow_objects": True})
        OmegaConf.copy_cache(_RESOLVER_CACHE, config)
        value = reduce(getitem, path, config)
        value = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        OmegaConf.copy_cache(config, _RESOLVER_CACHE)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise DissensusError(
            f"Cannot resolve {error.full_key}: {reason}. For a literal ${{, write \\${{."
        ) from None
    return value


def escape_literals(overrides: Tree) -> Tree:
    """Escape `${` where it is part of a name, and no interpolation.

    That is so in a path that exists, and in the name of a column or a label, such as Qualtrics
    writes, unless it refers to one of our keys.
    """
    for path, value in leaves(overrides):
        if "${" in str(value):
            overrides = with_value(overrides, path, _escaped(".".join(path), value))
    return overrides


def _escaped(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_escaped(key, item) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    parts = Path(value), *Path(value).parents
    is_path = any("${" in part.name and is_existing_path(str(part)) for part in parts)
    is_literal = is_path or (names_data(key) and not _KNOWN_REFERENCE.search(value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if is_literal else value


def _schema_defaults() -> Tree:
    defaults: Tree = {}
    for path, field in schema_fields(Settings).items():
        if isinstance(field.default, str | int | float | None):
            defaults = with_value(defaults, path, field.default)
    return defaults

"""Merge and interpolate a configuration that is held as nested dictionaries."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import getitem
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dissensus.config.schema import Settings
from dissensus.config.validation import schema_fields
from dissensus.errors import DissensusError

Tree = dict[str, Any]
KeyPath = tuple[str, ...]  # a dotted key, split at its dots

FIELDS = schema_fields(Settings)
_RESOLVER_CACHE = OmegaConf.create()  # gives every job of a sweep the same ${now:...}


def section(tree: Tree, name: str) -> Tree:
    """Return the dictionary under `name`, or an empty one if there is none."""
    return tree[name] if isinstance(tree.get(name), dict) else {}


def merge(base: Any, override: Any) -> Any:
    """Merge `override` over `base`, changing neither. As in Hydra, `items.0.key` indexes a list."""
    if isinstance(base, list) and isinstance(override, dict) and override:
        by_index = merge({str(index): item for index, item in enumerate(base)}, override)
        return list(by_index.values()) if len(by_index) == len(base) else override
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merge(base.get(key), value) for key, value in override.items()}
    return override


def tree_of(values: Iterable[tuple[KeyPath, Any]]) -> Tree:
    """Return the tree that has each value at its path."""
    tree: Tree = {}
    for path, value in values:
        for name in reversed(path):
            value = {name: value}
        tree = merge(tree, value)
    return tree


def map_leaves(function: Callable[[KeyPath, Any], Any], tree: Any, path: KeyPath = ()) -> Any:
    """Replace everything in the tree that is not a dictionary by `function(path, value)`."""
    if not isinstance(tree, dict):
        return function(path, tree)
    return {name: map_leaves(function, child, (*path, name)) for name, child in tree.items()}


def resolved_value(tree: Tree, path: KeyPath) -> Any:
    """Return one key's value, or None. An interpolation may also name a default of the schema."""
    value = reduce(section, path[:-1], tree).get(path[-1])
    if "${" not in str(value):
        return value
    defaults = ((key, field.default) for key, field in FIELDS.items())
    scalars = (pair for pair in defaults if isinstance(pair[1], str | int | float | None))
    try:
        config = OmegaConf.create(merge(tree_of(scalars), tree), flags={"allow_objects": True})
        OmegaConf.copy_cache(_RESOLVER_CACHE, config)
        value = reduce(getitem, path, config)
        value = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        OmegaConf.copy_cache(config, _RESOLVER_CACHE)
    except OmegaConfBaseException as error:
        reason = f"Cannot resolve {error.full_key}: {str(error).splitlines()[0].rstrip('.')}."
        raise DissensusError(reason + r" For a literal ${, write \${.") from None
    return value


def resolve(tree: Tree) -> Tree:
    """Return the tree with every interpolation resolved. A mandatory value (???) is an error."""

    def resolved(path: KeyPath, value: Any) -> Any:
        if isinstance(value, str) and value == "???" and not {"missing", "columns"} & {*path}:
            raise DissensusError(f"{'.'.join(path)} is mandatory (???). Give it a value.")
        return resolved_value(tree, path)

    return map_leaves(resolved, tree)

"""Merge settings that are held as nested dictionaries, and validate them with pydantic.

Loading a model imports this module, so it must not need Hydra or OmegaConf.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from dissensus.config.data import DataSettings
from dissensus.config.schema import HeadSettings
from dissensus.errors import DissensusError, unknown

Tree = dict[str, Any]
KeyPath = tuple[str, ...]  # a dotted key, split at its dots
Schema = TypeVar("Schema", bound=BaseModel)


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


def schema_fields(schema: type[BaseModel]) -> dict[tuple[str, ...], FieldInfo]:
    """Return the definition of every key and section that a schema declares, by its path."""
    fields: dict[tuple[str, ...], FieldInfo] = {}
    for name, field in schema.model_fields.items():
        fields[(name,)] = field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            fields |= {(name, *path): own for path, own in schema_fields(field.annotation).items()}
    return fields


def validated(schema: type[Schema], tree: Any, prefix: str = "") -> Schema:
    """Return the tree as a `schema`. An error names the key, after `prefix`, and the fix."""
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
    path = []
    for name in problem["loc"]:  # the names that are not in the tree are members of a union
        tree = dict(enumerate(tree)) if isinstance(tree, list) else tree
        if isinstance(tree, dict) and (name in tree or problem["type"] == "missing"):
            path.append(str(name))
            tree = tree.get(name)
    key, value, message = prefix + ".".join(path), problem["input"], problem["msg"]
    match problem["type"]:
        case "extra_forbidden" if path[0] == "heads":
            raise unknown("key of a head", path[-1], HeadSettings.model_fields)
        case "extra_forbidden":
            while isinstance(value, dict) and value:  # a misspelt section: name its first key
                name, value = next(iter(value.items()))
                key += f".{name}"
            fields = schema_fields(DataSettings if path[0] == "views" else schema)
            prefix = f"views.{path[1]}." if path[0] == "views" else prefix
            valid = [prefix + ".".join(own) for own in fields]
            raise unknown("key", key, valid if prefix else [*valid, "experiment", "search.trials"])
        case "missing":
            raise DissensusError(f"{key} is missing. Give it a value.")
        case "literal_error":
            raise unknown(key, value, re.findall(r"'([^']*)'", message))
    raise DissensusError(f"Bad value for {key}: {value!r}. {message}.")

"""Helpers for a configuration held as nested dictionaries, before pydantic validates it."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

Tree = dict[str, Any]
KeyPath = tuple[str, ...]  # a dotted key, split at its dots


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


def with_value(tree: Tree, path: KeyPath, value: Any) -> Tree:
    """Return a copy of the tree with `value` merged in at `path`."""
    for name in reversed(path):
        value = {name: value}
    return merge(tree, value)


def leaves(tree: Tree) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the path and the value of everything in the tree that is not a dictionary."""
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from (((str(name), *path), leaf) for path, leaf in leaves(value))
        else:
            yield (str(name),), value


def schema_fields(schema: type[BaseModel]) -> dict[KeyPath, FieldInfo]:
    """Return the definition of every key and section that a schema declares."""
    fields: dict[KeyPath, FieldInfo] = {}
    for name, field in schema.model_fields.items():
        fields[(name,)] = field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            fields |= {(name, *path): own for path, own in schema_fields(field.annotation).items()}
    return fields

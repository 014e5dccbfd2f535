"""Validate settings with pydantic, and reword its errors to name the key and the fix."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from dissensus.config.data import DataSettings
from dissensus.config.schema import HeadSettings
from dissensus.errors import DissensusError, unknown

Schema = TypeVar("Schema", bound=BaseModel)


def schema_fields(schema: type[BaseModel]) -> dict[tuple[str, ...], FieldInfo]:
    """Return the definition of every key and section that a schema declares, by its path."""
    fields: dict[tuple[str, ...], FieldInfo] = {}
    for name, field in schema.model_fields.items():
        fields[(name,)] = field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            fields |= {(name, *path): own for path, own in schema_fields(field.annotation).items()}
    return fields


def validated(schema: type[Schema], tree: Any, prefix: str = "") -> Schema:
    """Return the tree as a `schema`. Errors name its keys with `prefix` before them."""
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

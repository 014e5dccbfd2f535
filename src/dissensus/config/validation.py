"""Validate settings with pydantic, and reword its errors to name the key and the fix."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dissensus.config.data import DataSettings
from dissensus.config.schema import HeadSettings
from dissensus.config.trees import schema_fields
from dissensus.errors import DissensusError, unknown

Schema = TypeVar("Schema", bound=BaseModel)


def validated(schema: type[Schema], tree: Any, prefix: str = "") -> Schema:
    """Return the tree as a `schema`. Errors name its keys with `prefix` before them."""
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        raise _reworded(error.errors()[0], schema, tree, prefix) from None


def _reworded(
    problem: Mapping[str, Any], schema: type[BaseModel], tree: Any, prefix: str
) -> DissensusError:
    path = _path(problem["loc"], tree)
    key, value, limits = prefix + ".".join(path), problem["input"], problem.get("ctx", {})
    match problem["type"]:
        case "extra_forbidden" if path[0] == "heads":
            return unknown("key of a head", path[-1], HeadSettings.model_fields)
        case "extra_forbidden" if path[0] == "views":
            return unknown(
                "key", key + _first_leaf(value), _keys(DataSettings, f"views.{path[1]}.")
            )
        case "extra_forbidden":
            return unknown("key", key + _first_leaf(value), _keys(schema, prefix))
        case "missing":
            missing = ".".join(filter(None, [key.rstrip("."), str(problem["loc"][-1])]))
            return DissensusError(f"{missing} is missing. Give it a value.")
        case "literal_error":
            return unknown(key, value, re.findall(r"'([^']*)'", limits["expected"]))
        case "greater_than_equal":
            whole = "a whole number from 1" if repr(limits["ge"]) == "1" else None
            return DissensusError(
                f"{key} must be {whole or format(limits['ge'], 'g') + ' or more'}, not {value}."
            )
        case "greater_than":
            return DissensusError(f"{key} must be above {limits['gt']:g}, not {value}.")
        case "less_than_equal":
            return DissensusError(f"{key} must be {limits['le']:,.10g} or less, not {value}.")
    return DissensusError(f"Bad value for {key}: {value!r}. {problem['msg']}.")


def _path(location: tuple[Any, ...], tree: Any) -> list[str]:
    """Return the part of an error's location that is a key. The rest names members of a union."""
    path = []
    for name in location:
        if not isinstance(tree, dict) or name not in tree:
            break
        path.append(str(name))
        tree = tree[name]
    return path


def _first_leaf(value: Any) -> str:
    if not (isinstance(value, dict) and value):
        return ""
    name, child = next(iter(value.items()))
    return f".{name}{_first_leaf(child)}"


def _keys(schema: type[BaseModel], prefix: str) -> list[str]:
    outside_the_schema = [] if prefix else ["experiment", "search.trials"]
    return outside_the_schema + [prefix + ".".join(path) for path in schema_fields(schema)]

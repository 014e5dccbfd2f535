"""A digest of a user's own code, so that an edit to it makes a new run.

It follows what a function or class does, and not where it stands or how it is commented: its
bytecode, its defaults and closure, and whatever it names outside the libraries.
"""

import hashlib
import re
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cached_property, partial
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
PLAIN = (str, bytes, int, float, complex, type(None), PurePath, re.Pattern, Enum, range)


def code_digest(code: Any) -> str:
    digest, package = hashlib.sha256(), _package(code)
    for piece in _pieces(code, package, seen={}):
        digest.update(repr(piece).encode())
    return digest.hexdigest()[:16]


def _pieces(value: Any, package: str, seen: dict[int, Any]) -> Iterator[Any]:
    if isinstance(value, PLAIN):
        yield value
    elif isinstance(value, BuiltinFunctionType):
        yield value.__qualname__
    elif hasattr(value, "tolist") and not isinstance(value, type):
        yield value.tolist()
    elif isinstance(value, type | FunctionType | ModuleType) and not _is_users(value, package):
        yield getattr(value, "__qualname__", value.__name__)
    elif id(value) not in seen:
        seen[id(value)] = value  # it is held, so that nothing else can take its id
        for part in _parts(value, package):
            yield from _pieces(part, package, seen)


def _parts(value: Any, package: str) -> list[Any]:
    match value:
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(value.__code__, value.__globals__)
            modules = [m for m in named if isinstance(m, ModuleType) and _is_users(m, package)]
            named += [part for module in modules for part in _named(value.__code__, vars(module))]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *named]
        case CodeType():
            return [value.co_code, value.co_names, *value.co_consts]
        case type():
            own = vars(value).items()
            hidden = ("__", "_abc")  # what Python and pydantic keep for themselves
            kept = [
                (n, v) for n, v in own if isinstance(v, FunctionType) or not n.startswith(hidden)
            ]
            return [*value.__bases__, *kept]
        case MethodType():
            return [value.__func__, value.__self__]
        case classmethod() | staticmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case cached_property():
            return [value.func]
        case SimpleNamespace() | Namespace():
            return [vars(value)]
        case partial():
            return [value.func, value.args, value.keywords]
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(map(repr, value))
        case ModuleType():
            return []
    # An instance: the user's own, or one that is called, such as a loss with its settings.
    is_data = callable(value) or _is_users(type(value), package) or _package(value) == "dissensus"
    slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
    return [type(value), *([getattr(value, "__dict__", None), slots] if is_data else [])]


def _named(code: CodeType, scope: Mapping[str, Any]) -> list[Any]:
    inner = (_named(each, scope) for each in code.co_consts if isinstance(each, CodeType))
    return [scope[name] for name in code.co_names if name in scope] + [
        x for own in inner for x in own
    ]


def _is_users(value: Any, package: str) -> bool:
    """A package that holds the registered code is the user's, even if it is installed."""
    own = _package(value)
    if own == "dissensus" or own in sys.stdlib_module_names - {"__main__"}:
        return False
    file = getattr(sys.modules.get(own), "__file__", None) or ""
    return own in (package, "__main__") or not file.startswith(LIBRARIES)


def _package(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]

"""Compute a digest of a user's own code, so that an edit to it makes a new run.

The digest covers bytecode, defaults, closures, and the global values that the code reads, but not
libraries. A hash of the source would not do: a class in a notebook has no source file, and the
source does not show the values in a closure or a global.
"""

import dis
import hashlib
import re
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from datetime import timedelta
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

LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
FRAMEWORKS = {"dissensus", "pytorch_lightning", "lightning", "torch", "transformers"}
SCALARS = (
    str,
    bytes,
    int,
    float,
    type(None),
    PurePath,
    re.Pattern,
    Enum,
    range,
    timedelta,
    complex,
)


def code_digest(code: Any) -> str:
    """Return a digest of a function, a class or an instance, such as a Lightning callback."""
    digest, package = hashlib.sha256(), _package(code)
    for scalar in _scalars(code, package, seen={}):
        digest.update(repr(scalar).encode())
    return digest.hexdigest()[:16]


def _scalars(value: Any, package: str, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield, depth first, the plain values that an object consists of. A library gives its name."""
    if isinstance(value, SCALARS):
        yield value
    elif isinstance(value, BuiltinFunctionType):
        yield value.__qualname__
    elif hasattr(value, "tolist") and not isinstance(value, type):
        yield value.tolist()
    elif isinstance(value, type | FunctionType | ModuleType) and not _is_user_code(value, package):
        yield getattr(value, "__qualname__", value.__name__)
    elif id(value) not in seen:
        seen[id(value)] = value  # keep it alive, so that its id is not reused
        for part in _children(value, package):
            yield from _scalars(part, package, seen)


def _children(value: Any, package: str) -> list[Any]:
    """Return the objects that decide how `value` behaves."""
    match value:
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            read = _globals_read(value, package)
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *read]
        case CodeType():
            return [value.co_code, value.co_names, *value.co_consts]
        case type():
            own = vars(value).items()
            hidden = ("__", "_abc")  # the internal attributes of Python and pydantic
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
    # An instance's attributes count if it is the user's or ours, a callback, or a callable.
    is_callback = any(base.__name__ == "Callback" for base in type(value).__mro__)
    is_own = _is_user_code(type(value), package) or _package(value) == "dissensus"
    if not (is_own or is_callback or callable(value)):
        return [type(value)]
    slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
    return [type(value), getattr(value, "__dict__", None), slots]


def _globals_read(function: FunctionType, package: str) -> list[Any]:
    """Return the globals that a function reads, and what it reads from the user's modules."""
    loads, scope = list(_name_loads(function.__code__)), function.__globals__
    values = [scope[name] for name, is_global in loads if is_global and name in scope]
    modules = [v for v in values if isinstance(v, ModuleType) and _is_user_code(v, package)]
    return values + [vars(own)[name] for own in modules for name, _ in loads if name in vars(own)]


def _name_loads(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each name in the code, and whether it is a global. `self.trainer` reads no global."""
    instructions = dis.get_instructions(code)
    loaded = {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    yield from ((name, name in loaded) for name in code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _name_loads(constant)


def _is_user_code(value: Any, package: str) -> bool:
    """Return whether the user wrote it. `package` holds the digested code, installed or not."""
    own = _package(value)
    if own in FRAMEWORKS or own in sys.stdlib_module_names - {"__main__"}:
        return False
    file = getattr(sys.modules.get(own), "__file__", None) or ""
    return own in (package, "__main__") or not file.startswith(LIBRARY_FOLDERS)


def _package(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]

"""Compute a digest of a user's own code, so that an edit to it makes a new run.

The digest covers the compiled code and the values that it reads, but no library. A hash of the
source would miss those values, and a class that is defined in a notebook has no source file.
"""

import dis
import gc
import hashlib
import re
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from inspect import isbuiltin, isfunction
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
FRAMEWORKS = {"dissensus", "pytorch_lightning", "lightning", "torch", "transformers"}
CONTAINERS = (CellType, SimpleNamespace, Namespace)
HOOKS = ("__call__", "__get__", "on_fit_start")  # of callables, properties and callbacks


def code_digest(code: Any) -> str:
    """Return a digest of a function, a class or an instance, such as a Lightning callback."""
    digest, pending, seen = hashlib.sha256(), [code], {}
    while pending:
        value = pending.pop()
        if isinstance(value, str | bytes | int | float | None):
            digest.update(repr(value).encode())
        elif isinstance(value, tuple) or id(value) not in seen:  # equal tuples may be one object
            seen[id(value)] = value  # keep it alive, so that its id is not reused
            pending += _parts(value, package_of(code))
    return digest.hexdigest()[:16]


def package_of(value: Any) -> str:
    """Return the top-level package that defines a module, a function or a class."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]


def _parts(value: Any, package: str) -> list[Any]:
    """Return the objects that decide how `value` behaves. Library code is known by its name."""
    is_named = isinstance(value, type | FunctionType)
    if isbuiltin(value) or (is_named and not _is_user_code(value, package)):
        return [value.__qualname__]
    match value:
        case FunctionType():
            own = [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__]
            return own + list(_globals_read(value.__code__, value.__globals__, package))
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case type():  # leave out the internal attributes of Python and pydantic
            members, hidden = vars(value).items(), ("__", "_abc")
            kept = [(n, v) for n, v in members if isfunction(v) or not n.startswith(hidden)]
            return [value.__bases__, kept]
        case list() | tuple():
            return list(value)
        case Mapping():
            return list(value.items())
        case set() | frozenset():
            return sorted(map(repr, value))
        case ModuleType():
            return [value.__name__]
        case _ if hasattr(value, "tolist"):
            return [value.tolist()]
    is_own = _is_user_code(type(value), package) or package_of(value) == "dissensus"
    if is_own or isinstance(value, CONTAINERS) or any(hasattr(value, name) for name in HOOKS):
        return [type(value), getattr(value, "__dict__", None), *gc.get_referents(value)]
    return [re.sub(r"0x[0-9a-fA-F]+", "", repr(value))]  # without its address in memory


def _globals_read(code: CodeType, scope: dict[str, Any], package: str) -> Iterator[Any]:
    """Yield the globals that the code reads, and what it reads from the user's other modules."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _globals_read(instruction.argval, scope, package)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield (value := scope.get(instruction.argval))
            if isinstance(value, ModuleType) and _is_user_code(value, package):
                yield from map(vars(value).get, code.co_names)


def _is_user_code(value: Any, package: str) -> bool:
    """Return whether the user wrote it. `package` holds the digested code, installed or not."""
    own = package_of(value)
    if own in FRAMEWORKS or own in sys.stdlib_module_names - {"__main__"}:
        return False
    file = getattr(sys.modules.get(own), "__file__", None) or ""
    return own in (package, "__main__") or not file.startswith(LIBRARY_FOLDERS)

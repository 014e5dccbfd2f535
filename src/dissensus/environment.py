"""The process's environment: its variables, libraries' logging, the device, and plugins."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError, unknown

DEVICES = ("auto", "cpu", "gpu", "cuda", "mps")
chosen_device = ContextVar("device", default="auto")  # set by `loading_onto`


@contextmanager
def environment_defaults(**variables: str) -> Iterator[None]:
    """Set each environment variable that the user has not set, and remove it again on exit."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hide the logs of transformers and huggingface_hub, and transformers' progress bars.

    It affects only libraries that are imported already. It restores only what it changed, so
    that overlapping uses in several threads also end with the user's settings.
    """
    with ExitStack() as restore:
        for name in {"transformers", "huggingface_hub"} & sys.modules.keys():
            logger = logging.getLogger(name)
            if logger.level < logging.ERROR:
                restore.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
        if settings := sys.modules.get("transformers.utils.logging"):
            hook = settings.set_tqdm_hook(_hidden_bar)
            if hook is not _hidden_bar:
                restore.callback(settings.set_tqdm_hook, hook)
        yield


def _hidden_bar(tqdm: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return tqdm(*arguments, **options | {"disable": True})


@contextmanager
def loading_onto(device: str) -> Iterator[None]:
    """Choose the device for the saved models that the block loads, including nested ones."""
    name = device.strip().lower()
    if name not in DEVICES and not re.fullmatch(r"(cuda|mps):\d+", name):
        raise unknown("device", device, [*DEVICES, "cuda:1"])
    token = chosen_device.set(name)
    try:
        yield
    finally:
        chosen_device.reset(token)


def import_plugins() -> None:
    """Import each module or .py file that DISSENSUS_PLUGINS lists, separated by commas."""
    for name in filter(None, map(str.strip, os.environ.get("DISSENSUS_PLUGINS", "").split(","))):
        module = name
        if name.endswith(".py"):
            module = Path(name).stem
            sys.path.insert(0, str(Path(name).expanduser().resolve().parent))
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise DissensusError(
                f"DISSENSUS_PLUGINS lists {name}, which cannot be imported: {error}."
            ) from None

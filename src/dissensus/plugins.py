"""Import the user's extensions for the command line. A stored run never causes an import."""

import os
import sys
from importlib import import_module
from pathlib import Path

from dissensus.errors import DissensusError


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

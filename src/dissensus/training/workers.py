"""The processes of DDP, started from a command or from any script."""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from pytorch_lightning.strategies import DDPStrategy

from dissensus.errors import DissensusError
from dissensus.estimators.registry import HEADS, LOSSES, WEIGHTINGS
from dissensus.tasks.registry import KINDS

MAIN = "__main__"


def strategy() -> DDPStrategy:
    """Spawned workers run only the fit. The usual ones would run the whole command again."""
    if hasattr(sys, "ps1") or sys.flags.interactive:
        raise DissensusError(
            "A notebook or a prompt cannot start a process for each device. Use trainer.devices=1, "
            "or run the job as a command: in a cell, !dissensus train trainer.devices=2 ..."
        )
    if (part := _scripts_own_part()) and MAIN not in _script():
        raise DissensusError(
            f'Each device\'s process imports your script to find "{part}", and would train again. '
            'Put the call that trains under: if __name__ == "__main__":'
        )
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # or each worker says that none is unused
    # A frozen epoch leaves the encoder unused, and a very small view its heads.
    return DDPStrategy(start_method="spawn", find_unused_parameters=True)


@contextmanager
def without_the_script() -> Iterator[None]:
    """A worker runs the main script again, unless there seems to be none."""
    script = sys.modules[MAIN]
    if not _scripts_own_part():
        sys.modules[MAIN] = ModuleType(MAIN)
    try:
        yield
    finally:
        sys.modules[MAIN] = script


def _scripts_own_part() -> str | None:
    """The name of something registered that only the main script defines."""
    parts = [part for names in (KINDS, HEADS, LOSSES, WEIGHTINGS) for part in names.items()]
    return next((name for name, part in parts if getattr(part, "__module__", "") == MAIN), None)


def _script() -> str:
    script = sys.modules[MAIN]
    return inspect.getsource(script) if hasattr(script, "__file__") else ""

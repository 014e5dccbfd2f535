"""Starting DDP's worker processes, from a command or from any script."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from pytorch_lightning.strategies import DDPStrategy

from dissensus.environment import environment_defaults
from dissensus.errors import DissensusError
from dissensus.estimators.registry import HEADS, LOSSES, WEIGHTINGS
from dissensus.tasks.registry import KINDS

MAIN = "__main__"


def strategy(own_code: Sequence[type]) -> DDPStrategy:
    """Spawn workers that run only the fit. Lightning's default would rerun the whole command.

    `own_code` holds the classes of the module and the callbacks, which a worker must import.
    """
    if hasattr(sys, "ps1") or sys.flags.interactive:
        raise DissensusError(
            "A notebook or a prompt cannot start a process for each device. Use trainer.devices=1, "
            "or run the job as a command: in a cell, !dissensus train trainer.devices=2 ..."
        )
    if (part := _defined_in_script(own_code)) and MAIN not in _script():
        raise DissensusError(
            f'Each device\'s process imports your script to find "{part}", and would train again. '
            'Put the call that trains under: if __name__ == "__main__":'
        )
    return DDPStrategy(start_method="spawn")


@contextmanager
def without_the_script(own_code: Sequence[type]) -> Iterator[None]:
    """Hide the main script, which a spawned worker would run again, unless the worker needs it."""
    script = sys.modules[MAIN]
    if not _defined_in_script(own_code):
        sys.modules[MAIN] = ModuleType(MAIN)
    try:
        with environment_defaults(TORCH_CPP_LOG_LEVEL="ERROR"):
            yield
    finally:
        sys.modules[MAIN] = script


def _defined_in_script(own_code: Sequence[type]) -> str | None:
    """Return the name of a class or a registered part that only the main script defines."""
    parts = [part for names in (KINDS, HEADS, LOSSES, WEIGHTINGS) for part in names.items()]
    parts += [(own.__name__, own) for own in own_code]
    return next((name for name, part in parts if getattr(part, "__module__", "") == MAIN), None)


def _script() -> str:
    script = sys.modules[MAIN]
    return inspect.getsource(script) if hasattr(script, "__file__") else ""

"""The context in which every public function runs: progress reporting, and readable errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from dissensus import progress
from dissensus.environment import quiet_libraries
from dissensus.errors import DissensusError, if_the_gpu_is_full
from dissensus.files import NO_ROOM

ON_CPU = "Free some, or use the CPU: --device cpu or, to train or review, trainer.accelerator=cpu."


@contextmanager
def public(listener: progress.Listener | None = None) -> Iterator[None]:
    """Report progress to `listener`, hide libraries' logs, and raise `DissensusError` for I/O."""
    try:
        with (
            progress.reporting_to(listener or progress.listener()),
            if_the_gpu_is_full(ON_CPU),
            quiet_libraries(),
        ):
            yield
    except ModuleNotFoundError as error:  # as in an environment that only serves exports
        raise DissensusError(
            f"This needs {error.name}, which is not installed here. In the checkout, run: "
            "pip install .\nOnly a folder from dissensus export predicts without torch."
        ) from None
    except RuntimeError as error:
        if not str(error).startswith("Symlink loop"):  # from Path.resolve, before Python 3.13
            raise
        raise DissensusError(f"{error}. Remove that link, or name another path.") from None
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DissensusError(
                f"Cannot write {error.filename or 'a file'}: {error.strerror}. "
                "Make room on that disk and repeat the command, or write elsewhere."
            ) from None
        if error.filename is None:
            raise
        raise DissensusError(f"{error.filename}: {error.strerror}.") from None


def screen(quiet: bool) -> progress.Listener:
    """Return a listener that prints messages and progress or, if `quiet`, one that does not."""
    from dissensus.console import SCREEN

    return progress.Listener() if quiet else SCREEN

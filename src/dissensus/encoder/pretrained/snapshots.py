"""Download a repository from the Hugging Face Hub, without any file that could hold code."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from dissensus import progress
from dissensus.checksums import DATA_FILES
from dissensus.encoder.pretrained.hub import hub_error
from dissensus.environment import quiet_libraries


def snapshot(
    name: str, revision: str | None, files: list[str] = DATA_FILES, key: str = "encoder.name"
) -> Path:
    """Return the folder of a snapshot. A cached one is used if it is current, or when offline."""
    try:
        with quiet_libraries(), disable_progress_bars(), progress.steps(f"Fetching {name}", 1):
            return Path(
                huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=files)
            )
    except Exception as error:  # each HTTP client has its own family of network errors
        is_wrapped = isinstance(error, LocalEntryNotFoundError)
        cause = error.__cause__ if is_wrapped and isinstance(error.__cause__, Exception) else error
        raise hub_error(name, cause, key) from None

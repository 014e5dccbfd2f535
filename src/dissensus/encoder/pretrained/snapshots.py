"""A local copy of a repository on the Hugging Face Hub, without any file that could hold code."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from dissensus import progress
from dissensus.checksums import DATA_FILES
from dissensus.encoder.pretrained.hub_errors import refusal


def snapshot(
    name: str, revision: str | None, files: list[str] = DATA_FILES, key: str = "encoder.name"
) -> Path:
    """From the download cache where that is up to date, or the Hub cannot be reached."""
    huggingface_hub.logging.set_verbosity_error()
    try:
        with disable_progress_bars(), progress.steps(f"Fetching {name}", 1):
            return Path(
                huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=files)
            )
    except Exception as error:  # each HTTP client has its own family of network errors
        is_wrapped = isinstance(error, LocalEntryNotFoundError)
        cause = error.__cause__ if is_wrapped and isinstance(error.__cause__, Exception) else error
        raise refusal(name, cause, key) from None

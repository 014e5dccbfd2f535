"""Downloading a file whose content is pinned by its SHA-256 sum."""

from pathlib import Path

import pooch

from dissensus import progress
from dissensus.errors import DissensusError
from dissensus.files import cache_folder

TIMEOUT_SECONDS = 30


def fetch(address: str, sha256: str, name: str) -> Path:
    """The cached copy. pooch moves a download into place only once its sum is right."""
    folder = cache_folder() / "corpora"
    if not (folder / name).is_file():
        progress.say(f"Downloading {address}")
    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        return Path(pooch.retrieve(address, sha256, name, folder, downloader=downloader))
    except (OSError, ValueError) as error:
        wrong_sum = not isinstance(error, OSError)
        reason = "its SHA-256 sum is wrong" if wrong_sum else type(error).__name__
        raise DissensusError(
            f"Cannot download {address} ({reason}). Try again, or get the files another way "
            "and give their folder as data.path."
        ) from None

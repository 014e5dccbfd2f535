"""Download a file whose content is pinned by a checksum."""

import hashlib
from pathlib import Path
from typing import Any

import pooch

from dissensus import progress
from dissensus.errors import DissensusError
from dissensus.files import cache_folder

TIMEOUT_SECONDS = 30
GIT = "git:"


def fetch(address: str, checksum: str, name: str) -> Path:
    """Return the cached file, downloading it if necessary. Only a verified download is kept.

    `checksum` is a SHA-256 sum, or "git:" followed by the id that git gives the content.
    """
    folder = cache_folder() / "corpora"
    if not (folder / name).is_file():
        progress.say(f"Downloading {address}")
    pooch.get_logger().setLevel("ERROR")
    sha256 = None if checksum.startswith(GIT) else checksum

    def downloader(url: str, scratch: str, owner: Any) -> None:
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, scratch, owner)
        if not sha256 and GIT + git_id(Path(scratch).read_bytes()) != checksum:
            raise ValueError

    try:
        return Path(pooch.retrieve(address, sha256, name, folder, downloader=downloader))
    except (OSError, ValueError) as error:
        wrong_sum = not isinstance(error, OSError)
        reason = "its checksum is wrong" if wrong_sum else type(error).__name__
        raise DissensusError(
            f"Cannot download {address} ({reason}). Try again, or get the files another way "
            "and give their folder as data.path."
        ) from None


def git_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

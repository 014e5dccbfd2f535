"""Telling whether a fit can go on from a checkpoint that torch saved."""

import zipfile
from pathlib import Path

from dissensus import progress


def can_resume(checkpoint: Path) -> bool:
    """A damaged one is named and removed. torch stores checksums in it, but never reads them."""
    if not checkpoint.exists():
        return False
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            if archive.testzip() is None:
                return True
    except Exception:  # a damaged archive fails in many ways
        pass
    progress.warn(f"{checkpoint} is damaged, so its epochs are trained again.")
    checkpoint.unlink()
    return False

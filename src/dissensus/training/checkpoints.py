"""Writing checkpoints whole, and finding the one that a fit can resume from."""

import zipfile
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from dissensus import progress
from dissensus.files import replacing


class RenamingCheckpointIO(TorchCheckpointIO):
    """Writes beside the target and then renames, so that a kill leaves the old checkpoint."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch:
            super().save_checkpoint(checkpoint, scratch, storage_options)


def can_resume(last: Path, best: Path) -> bool:
    """Return whether both checkpoints are usable. If not, remove them, and name a damaged one."""
    for path in (last, best):
        if last.exists() and not _is_whole(path) and (path == last or _has_validated(last)):
            progress.warn(f"{path} is damaged, so its epochs are trained again.")
            last.unlink()
    if not last.exists():
        best.unlink(missing_ok=True)
    return last.exists()


def load(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)


def _has_validated(last: Path) -> bool:
    states = load(last)["callbacks"].items()
    return any(key.startswith("BestCheckpoint") and own["best_model_path"] for key, own in states)


def _is_whole(path: Path) -> bool:
    """torch stores checksums in a checkpoint, but never checks them."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # a damaged archive fails in many ways
        return False

"""Download a shared model from the Hugging Face Hub."""

import re
from pathlib import Path

from dissensus.errors import DissensusError

HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)
MARKS = ["model.json", "model/model.json"]  # of a model's folder, and of a whole run's


def local_folder(given: Path) -> Path:
    """Return the folder of a run or model, downloading `OWNER/NAME[@REVISION]` if needed.

    A path whose parent exists, such as a mistyped `runs/NAME`, is never sent to the Hub.
    """
    match = HUB_NAME.fullmatch(given.as_posix())
    if not match or given.parent.exists():
        return given
    from dissensus.encoder.pretrained.snapshots import snapshot

    name, revision = match.groups()
    try:
        folder = snapshot(name, revision, MARKS, key="the model")
        is_ours = any((folder / mark).is_file() for mark in MARKS)
        if is_ours:
            return snapshot(name, revision, key="the model")
    except DissensusError as error:
        raise DissensusError(f"{given} is not a run folder. {error}") from None
    raise DissensusError(
        f'"{name}" on the Hub has no model.json, so dissensus did not train it. '
        "To train on top of it, give it as encoder.name."
    )

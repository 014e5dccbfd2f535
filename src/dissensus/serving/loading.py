"""`dissensus.load`, which opens a trained model from a folder or from the Hugging Face Hub."""

import os
import re
from pathlib import Path

from dissensus.boundary import public
from dissensus.encoder.device_choice import chosen_device, loading_onto
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model

HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)
MARKS = ["model.json", "model/model.json"]  # of a model's folder, and of a whole run's


def load(run_folder: str | os.PathLike[str], device: str = "auto") -> Model:
    """Load the model of a finished run or an export, or "OWNER/NAME[@REVISION]" from the Hub.

    Only JSON and safetensors are read: no code is run.

    `device` is `cpu`, `cuda`, `cuda:1` or `mps`; by default, a GPU if there is one that works.

    >>> import dissensus
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> [prediction] = dissensus.load(run.folder).predict(["Thanks, that helps."])
    >>> sorted(prediction.score)
    ['fine', 'rude']
    """
    with public(), loading_onto(str(device or "auto")):
        if chosen_device() not in (
            "auto",
            "cpu",
        ):  # reject a missing GPU, even for a CPU-only model
            from dissensus.encoder.devices import Hardware

            Hardware.for_saved({})
        return store.load(local_folder(Path(run_folder).expanduser()))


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

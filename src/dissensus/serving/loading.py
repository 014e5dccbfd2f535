"""`dissensus.load`, which opens a trained model."""

import os
from pathlib import Path

from dissensus.boundary import public
from dissensus.encoder.device_choice import chosen_device, loading_onto
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.serving.sharing import local_folder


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

"""`dissensus.load`."""

import os
from pathlib import Path

from dissensus.api.boundary import public
from dissensus.models import store
from dissensus.models.model import Model


def load(run_folder: str | os.PathLike[str]) -> Model:
    """The model of a finished run. Only JSON and safetensors are read: no code is run.

    >>> import dissensus
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> [prediction] = dissensus.load(run.folder).predict(["Thanks, that helps."])
    >>> sorted(prediction.score)
    ['fine', 'rude']
    """
    with public():
        return store.load(Path(run_folder).expanduser())

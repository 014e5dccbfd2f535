"""`dissensus.load`, which opens a trained model from a folder or from the Hugging Face Hub."""

import os
import re
from contextlib import suppress
from pathlib import Path

from dissensus.boundary import public
from dissensus.environment import chosen_device, loading_onto
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.readers.tables import sources

HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)
MANIFESTS = ["model.json", "model/model.json"]  # of a model's folder, and of a whole run's
RUN_FILES = (
    *("run.json", "checksums.json", "history.csv", "report.html", "errors.csv"),
    *("predictions.jsonl", "validation.jsonl", "trivial.jsonl", "words.jsonl", "groups.jsonl"),
)


def load(run_folder: str | os.PathLike[str], device: str = "auto") -> Model:
    """Load the model of a finished run or an export, or "OWNER/NAME[@REVISION]" from the Hub.

    Loading runs no code from the folder. `device` is `cpu`, `cuda`, `cuda:1` or `mps`, and by
    default a GPU if there is one that works.

    >>> import dissensus
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> [prediction] = dissensus.load(run.folder).predict(["Thanks, that helps."])
    >>> sorted(prediction.score)
    ['fine', 'rude']
    """
    with public(), loading_onto(str(device or "auto")):
        if chosen_device.get() not in ("auto", "cpu"):  # refuse a missing GPU, even for model=tfidf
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
    from dissensus.encoder.pretrained.hub import snapshot

    name, revision = match.groups()
    try:
        folder = snapshot(name, revision, MANIFESTS)
        if any((folder / manifest).is_file() for manifest in MANIFESTS):
            return snapshot(name, revision)
    except DissensusError as error:
        raise DissensusError(f"{given} is not a run folder. {error}") from None
    raise DissensusError(
        f'"{name}" on the Hub has no model.json, so dissensus did not train it. '
        "To train on top of it, give it as encoder.name."
    )


def inputs_of(run: Path) -> list[Path]:
    """Return the files that no output may replace: the run's own, and its training data."""
    homes = [path.parent for path in (*run.glob("run.json"), *run.glob("*/run.json"))]
    own = [home / name for home in homes for name in RUN_FILES]
    models = [run] if (run / "model.json").is_file() else [home / "model" for home in homes]
    own += [file for model in models for file in model.rglob("*.json*")]
    # A serving environment cannot import RunFolder. A damaged run is reported when it is loaded.
    with suppress(DissensusError, ModuleNotFoundError):
        from dissensus.experiments.folder import RunFolder

        data = (path for home in homes for path in RunFolder(home).data_files())
        own += [file for path in data for file in sources(path)]
    return own

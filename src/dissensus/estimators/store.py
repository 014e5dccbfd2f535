"""Save and load a model's folder: model.json beside safetensors. Loading runs none of its code."""

import shutil
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from dissensus.checksums import verify, write_checksums
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Scale
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators.decoder import Decoder
from dissensus.estimators.migration import migrated
from dissensus.estimators.model import Model
from dissensus.estimators.reading_keys import reading_keys
from dissensus.estimators.registry import estimator_of
from dissensus.files import MISSHAPEN, read_json, reading, replacing, write_json
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.registry import task_from_json

FORMAT = 4
LEARNT = "learnt.json"


def save(model: Model, folder: Path) -> None:
    with replacing(folder) as scratch:
        scratch.mkdir()
        stored = {
            "format": FORMAT,
            "model": model.name,
            "task": model.task.to_json(),
            "fields": model.fields,
            "note": model.note,
            "composes": model.composes,
            "scale": model.scale and vars(model.scale),
            "reading_keys": model.reading_keys,
            "constants": {name: [p.predicted, p.score] for name, p in model.constants.items()},
            "decoder": model.decoder.to_json(),
            "state": model.estimator.save(scratch),
        }
        write_json(scratch / "model.json", stored)
        if model.learnt is not None:
            write_json(scratch / LEARNT, sorted(model.learnt))
        for weights in scratch.rglob("*.safetensors"):  # safetensors writes with mode 600
            shutil.copymode(scratch / "model.json", weights)
        write_checksums(scratch, filter(Path.is_file, scratch.rglob("*")))


def check_whole(folder: Path) -> None:
    """Raise `Damaged` unless the model's files are as they were saved."""
    read_json(folder / "model.json")
    verify(folder)


def load(run: Path) -> Model:
    """Load the model from a run folder, its `model/`, or a folder that holds one run."""
    folder = model_folder(run)
    with reading(folder / "model.json"):
        stored = read_json(folder / "model.json")
        if stored["format"] > FORMAT:
            raise DissensusError(f"{run} comes from a newer dissensus. Upgrade to open it.")
        estimator_class = estimator_of(stored["model"])
        stored = migrated(stored)
    verify(folder)
    try:
        task = task_from_json(stored["task"])
        estimator = estimator_class.load(folder, task, stored["state"])
        decoder = Decoder.from_json(task, estimator.slices(), stored["decoder"])
        fields, composes = tuple(stored["fields"]), stored.get("composes", False)
        model = Model(stored["model"], estimator, decoder, fields, stored["note"], composes)
        model.scale = Scale(**stored["scale"]) if stored.get("scale") else None
        model.learnt = frozenset(read_json(folder / LEARNT)) if (folder / LEARNT).exists() else None
        model.constants = {k: Prediction(*v) for k, v in stored.get("constants", {}).items()}
        model.reading_keys = stored.get("reading_keys")
        if "reading_keys" not in stored and (data := run_data(folder)):  # an older run
            model.reading_keys = reading_keys(data)
        return model
    except (*MISSHAPEN, FileNotFoundError, SafetensorError) as error:
        _check_each_file(folder)
        raise Damaged(folder, f"is damaged ({' '.join(str(error).split())})") from None


def _check_each_file(folder: Path) -> None:
    """Raise `Damaged` for the first unreadable file, since older models have no checksums."""
    for file in folder.rglob("*.json"):
        read_json(file)
    for file in folder.rglob("*.safetensors"):
        try:
            safe_open(file, "numpy")
        except SafetensorError:
            raise Damaged(file) from None


def run_folder(folder: Path) -> Path | None:
    """Return the run that holds a model's folder, or None for a model that stands alone."""
    run = folder.absolute().parent
    return run if folder.absolute().name == "model" and (run / "run.json").is_file() else None


def run_data(folder: Path) -> DataSettings | None:
    """Return the `data` section of the run that holds a model, or None if it cannot be read."""
    if run := run_folder(folder):
        with suppress(ModuleNotFoundError):  # an environment for serving has no YAML parser
            import yaml

            with suppress(OSError, yaml.YAMLError, *MISSHAPEN):
                return DataSettings(**yaml.safe_load((run / "config.yaml").read_bytes())["data"])
    return None


def model_folder(run: Path) -> Path:
    """Return the folder with model.json in or under `run`, or raise to say why there is none."""
    for folder in (run / "model", run):
        if (folder / "model.json").is_file():
            return folder
    if (run / "run.json").is_file():
        with reading(run / "run.json"):
            status = read_json(run / "run.json")["status"]
        if status == "failed":
            raise DissensusError(f"The run in {run} failed, and has no model. run.json says why.")
        if status != "finished":
            raise DissensusError(f"The run in {run} has not finished. Run its command again.")
        raise Damaged(run / "model" / "model.json", "is missing")
    if any(run.glob("*.safetensors")):
        raise Damaged(run / "model.json", "is missing")
    inside = sorted(path.parents[1] for path in run.glob("*/model/model.json"))
    if len(inside) == 1:
        return inside[0] / "model"
    hint = f" It holds {len(inside)} runs: name one, such as {inside[0]}." if inside else ""
    raise DissensusError(f"{run} is not a run folder.{hint or ' Training prints its path.'}")

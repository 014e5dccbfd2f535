"""A model's folder: model.json beside safetensors. Loading one runs and imports nothing of it."""

from pathlib import Path

from dissensus.errors import DissensusError
from dissensus.files import read_json, replacing, write_json
from dissensus.kinds.registry import task_from_json
from dissensus.models.decoder import Decoder
from dissensus.models.migration import from_format_1
from dissensus.models.model import Model
from dissensus.models.registry import estimator_of

FORMAT = 2


def save(model: Model, folder: Path) -> None:
    with replacing(folder) as scratch:
        scratch.mkdir()
        stored = {
            "format": FORMAT,
            "model": model.name,
            "task": model.task.to_json(),
            "fields": model.fields,
            "note": model.note,
            "decoder": model.decoder.to_json(),
            "state": model.estimator.save(scratch),
        }
        write_json(scratch / "model.json", stored)


def load(run: Path) -> Model:
    """From a run folder, its `model/`, or a folder that holds one run."""
    from safetensors import SafetensorError

    folder = model_folder(run)
    try:
        stored = read_json(folder / "model.json")
        if stored["format"] > FORMAT:
            raise DissensusError(f"{run} comes from a newer dissensus. Upgrade to open it.")
        estimator_class = estimator_of(stored["model"])
        if stored["format"] == 1:
            stored = from_format_1(stored)
        task = task_from_json(stored["task"])
        estimator = estimator_class.load(folder, task, stored["state"])
        decoder = Decoder.from_json(task, estimator.readouts(), stored["decoder"])
        return Model(stored["model"], estimator, decoder, tuple(stored["fields"]), stored["note"])
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise DissensusError(
            f"The model in {folder} is damaged ({error}). Copy it again, or train with rerun=true."
        ) from None


def model_folder(run: Path) -> Path:
    for folder in (run / "model", run):
        if (folder / "model.json").is_file():
            return folder
    if (run / "run.json").is_file():
        raise DissensusError(f"The run in {run} has not finished. Run its command again.")
    inside = sorted(path.parents[1] for path in run.glob("*/model/model.json"))
    if len(inside) == 1:
        return inside[0] / "model"
    hint = f" It holds {len(inside)} runs: name one, such as {inside[0]}." if inside else ""
    raise DissensusError(f"{run} is not a run folder.{hint or ' Training prints its path.'}")

"""`encoder.name=RUN`: finding the encoder of a finished run. Nothing here imports torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from dissensus.errors import DissensusError
from dissensus.files import read_json, reading, write_json

PROJECTION = "projection.json"


@dataclass(frozen=True)
class StoredProjection:
    """projection.json, in the encoder folder of a model that was trained with `mix_layers`."""

    name: str | None  # the frozen model as NAME@COMMIT, or None if its weights are in the folder
    mix_layers: list[int]
    width: int

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path):
            return cls(**read_json(path))


def encoder_folder(name: str) -> str:
    """Return the encoder's folder if `name` is a run or its model/, and otherwise `name`."""
    path = Path(name).expanduser()
    runs = [path] if (path / "run.json").is_file() else list(path.glob("[!.]*/model/model.json"))
    if len(runs) == 1:
        path = path / "model" if runs == [path] else runs[0].parent
    elif not (path / "model.json").is_file():
        return str(path) if name.startswith("~") else name
    if not (path / "encoder").is_dir():
        raise DissensusError(
            f"{name} has no trained encoder. Give encoder.name a finished run of model=multitask."
        )
    return str(path / "encoder")


def stored_projection(name: str) -> StoredProjection | None:
    path = Path(name) / PROJECTION
    return StoredProjection.read(path) if path.is_file() else None


def pretrained_name(name: str) -> str:
    """Return where the pretrained weights are. A projection's folder may only name them."""
    stored = stored_projection(name)
    return (stored and stored.name) or name

"""The interface that every model shares, the list of models, and loading one from a run."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from dissensus.data.corpus import Views
from dissensus.errors import DissensusError
from dissensus.files import read_json, replacing, write_json
from dissensus.kinds.prediction import Explanation, Prediction
from dissensus.config.schema import Settings
from dissensus.kinds.task import Task
from dissensus.data.words import encodable

if TYPE_CHECKING:
    from dissensus.runs.tracking import Tracker

FORMAT = 1
MAX_TEXT_LENGTH = 1_000_000
MAX_ANNOTATORS = 1000

Annotators = int | Sequence[str]


class Entry(NamedTuple):
    path: str  # module:class, imported only when used
    kinds: tuple[str, ...]  # the kinds of task that it answers
    reads: tuple[str, ...]  # the settings that change its result, and so name its runs


_YES_NO = ("binary", "multilabel")
_ANY = (*_YES_NO, "multiclass", "soft")
_TRAINED = ("seed", "encoder.name", "encoder", "training", "trainer")
_SCORED = ("encoder.name", "scorer", "trainer.precision")

MODELS = {
    "multitask": Entry("dissensus.models.multitask.model:Multitask", _ANY, ("stages", *_TRAINED)),
    "blend": Entry(
        "dissensus.models.blend:Blend", ("binary", "multiclass", "soft"), ("stages", *_TRAINED)
    ),
    "constituents": Entry("dissensus.models.constituents.scorer:Constituents", _YES_NO, _SCORED),
    "g_minimum": Entry("dissensus.models.constituents.g_minimum:GMinimum", _YES_NO, _SCORED),
    "tfidf": Entry("dissensus.models.tfidf:Tfidf", _ANY, ()),
    "llm": Entry(
        "dissensus.models.llm:Llm", ("binary",), ("seed", "encoder.name", "llm", "trainer")
    ),
}


@dataclass(frozen=True)
class Job:
    """All that a model may learn from. The evaluation split is not in it."""

    settings: Settings
    tasks: dict[str, Task]  # the task, and every other head in use
    train: Views
    validation: Views  # the items that have the task's label; for a model of the votes, ties too
    vote_classes: list[str]  # the order of the `votes` column
    checkpoints: Path  # a prefix for the files that let a fit resume
    tracker: "Tracker"

    @property
    def task(self) -> Task:
        return self.tasks[self.settings.task]


class Model(ABC):
    """A trained model, as `dissensus.load` returns it."""

    task: Task
    note = ""  # what a user of its predictions should know
    probabilities = True  # whether its scores read as probabilities
    explained_by = ""
    known_annotators: Sequence[str] = ()
    truncated = 0  # how many texts so far were longer than it reads

    def predict(
        self, texts: Iterable[str], annotators: Annotators | None = None
    ) -> list[Prediction]:
        """One prediction for each text.

        A model of the votes also takes the number of `annotators` who will vote, or, if it
        knows them apart, their ids.
        """
        checked = _checked(texts)
        if annotators is None:
            return self._predict(checked) if checked else []
        voters = _checked_annotators(annotators)
        return self._predict_for(checked, voters) if checked else []

    @property
    def usual_votes(self) -> int | None:
        """How many annotators a model of the votes predicts for, unless told."""
        return None

    @classmethod  # noqa: B027 (most models have something to check, but not all)
    def _check(cls, settings: Settings) -> None:
        """Raise, before a run folder exists, if something that the fit needs is missing."""

    @classmethod
    @abstractmethod
    def _fit(cls, job: Job) -> tuple[Self, list[Prediction]]:
        """The trained model, and its predictions for validation."""

    @abstractmethod
    def _predict(self, texts: list[str]) -> list[Prediction]: ...

    def _predict_for(self, texts: list[str], annotators: Annotators) -> list[Prediction]:
        raise DissensusError(
            "This model does not predict for given annotators. "
            "Train one that does with model=multitask learn_from=votes."
        )

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        """Each word's lean towards yes, or towards category or class number `label`."""
        raise DissensusError("This model cannot explain its predictions. Try model=constituents.")

    def _details(self) -> dict[str, Any]:
        """What the fit chose and counted, for run.json."""
        return {}

    @abstractmethod
    def _save(self, folder: Path) -> dict[str, Any]:
        """Write the weights as safetensors, and return the rest for model.json."""

    @classmethod
    @abstractmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self: ...


def model_class(name: str) -> type[Model]:
    module, _, attribute = MODELS[name].path.partition(":")
    return getattr(import_module(module), attribute)


def save(model: Model, name: str, folder: Path) -> None:
    with replacing(folder) as scratch:
        scratch.mkdir()
        described = {
            "format": FORMAT,
            "model": name,
            "task": asdict(model.task),
            "note": model.note,
        }
        write_json(scratch / "model.json", {**described, "state": model._save(scratch)})


def load(run_folder: str | os.PathLike[str]) -> Model:
    """The model of a finished run. Only JSON and safetensors are read: no code is run."""
    from safetensors import SafetensorError

    folder = _model_folder(Path(run_folder).expanduser())
    try:
        stored = read_json(folder / "model.json")
        if stored["format"] > FORMAT or stored["model"] not in MODELS:
            raise DissensusError(f"{run_folder} comes from a newer dissensus. Upgrade to open it.")
        model = model_class(stored["model"])._load(folder, Task(**stored["task"]), stored["state"])
        model.note = stored["note"]
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise DissensusError(
            f"The model in {folder} is damaged ({error}). Copy it again, or train with rerun=true."
        ) from None
    return model


def _model_folder(run: Path) -> Path:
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


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise DissensusError('predict takes a list of texts: predict(["a text"]).')
    checked = list(texts)
    for number, text in enumerate(checked, start=1):
        if not isinstance(text, str):
            raise DissensusError(f"Text {number} is {text!r}, not a string.")
        if len(text) > MAX_TEXT_LENGTH:
            raise DissensusError(f"Text {number} is over {MAX_TEXT_LENGTH:,} characters. Split it.")
    return [encodable(text) for text in checked]


def _checked_annotators(annotators: Annotators) -> Annotators:
    if isinstance(annotators, Iterable):
        ids = [] if isinstance(annotators, str) else [str(name) for name in annotators]
        if 2 <= len(set(ids)) == len(ids) <= MAX_ANNOTATORS:
            return ids
    elif 2 <= annotators <= MAX_ANNOTATORS:
        return int(annotators)
    raise DissensusError(f"Give 2 to {MAX_ANNOTATORS} annotators: a number, or different ids.")

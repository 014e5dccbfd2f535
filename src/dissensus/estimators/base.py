"""The `Estimator` interface, which every model implements, with its inputs and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Explanation, MarkedSpan, Prediction, Word
from dissensus.tasks.readout import Calibrations, Readout, readout_of
from dissensus.tasks.task import Task


@dataclass(frozen=True)
class Job:
    """Everything that a model may learn from. It holds no evaluation label."""

    settings: Any  # an instance of the model's settings class
    task: Task
    train: Subset
    validation: Subset
    tasks: Mapping[str, Task]  # by name: the task, and every other head in use
    checkpoints: Path  # a prefix for the files that let a fit resume
    fold: int = 0
    # The evaluation texts, without labels, so that a frozen encoder can encode all in one pass.
    evaluation_texts: Sequence[Text] = ()
    is_logged: bool = True  # a committee logs only its first member
    wandb_run: Any = None
    callbacks: Sequence[Any] = ()  # the user's Lightning callbacks
    module: Any = None  # the user's subclass of `MultitaskModule`


class Outputs(NamedTuple):
    values: np.ndarray  # (texts, outputs), such as logits
    truncated: int = 0  # how many texts were longer than the model reads
    words: Sequence[Sequence[Word]] = ()  # each text's word scores, if the model has any
    spans: Sequence[Sequence[MarkedSpan]] = ()  # each text's spans, if the model has a tagger


@dataclass(frozen=True)
class OutputSlice:
    """Some columns of a model's outputs, with the readout that turns them into answers.

    The decoder averages the answers of all the slices that have no alias and are not auxiliary.
    """

    readout: Readout
    columns: slice = field(default_factory=lambda: slice(None))
    weight: float = 1.0
    alias: str = ""  # the name under which `also` gives this other answer to the task
    calibrations: Calibrations | None = None  # if None, they are fitted on validation
    is_auxiliary: bool = False  # whether it answers its head's own task instead, under `also`


def side_by_side(slices: Sequence[OutputSlice]) -> list[OutputSlice]:
    """Assign consecutive columns to the slices, for outputs that concatenate their heads'."""
    ends = np.cumsum([each.readout.head.width for each in slices]).tolist()
    pairs = zip(slices, ends, strict=True)
    return [replace(each, columns=slice(end - each.readout.head.width, end)) for each, end in pairs]


class Estimator(ABC):
    """The trainable part of a model. The `Decoder` turns its outputs into predictions."""

    explained_by = ""  # the attribution method, as the page of explanations names it
    task: Task
    span_tagger: Spans | None = None  # the task of its head that marks spans
    validation_outputs: Outputs | None = None  # kept by a fit that has computed them anyway

    @classmethod  # noqa: B027 (overriding it is optional)
    def check(cls, settings: Any) -> None:
        """Raise, before a run folder exists, if something that the fit needs is missing."""

    @classmethod
    def fit(cls, job: Job) -> Self:
        """Train a model. Only ensembles and exports, which are built from others, lack this."""
        raise NotImplementedError

    @abstractmethod
    def outputs(self, texts: Sequence[Text]) -> Outputs: ...

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write any arrays as safetensors, and return the rest, which is stored as JSON."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self: ...

    def slices(self) -> list[OutputSlice]:
        """Return how to decode the outputs. By default, they all answer the task directly."""
        return [OutputSlice(readout_of(self.task))]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Return each word's attribution towards yes, or towards class number `label`."""
        raise DissensusError(
            "This model cannot explain its predictions. If it is an export or an ensemble, name "
            "a run that it was made from. Otherwise, try model=constituents."
        )

    def head_summaries(self) -> dict[str, dict[str, Any]]:
        """Return each head's validation results after a fit, for `heads` in run.json."""
        return {}

    def details(self) -> dict[str, Any]:
        """Return the values that the fit chose or counted, for `details` in run.json."""
        return {}

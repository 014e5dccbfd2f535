"""The models, heads, losses and weightings by name. Ours are imported only when they are used."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from dissensus.kinds.labels.binary import Binary
from dissensus.kinds.labels.yes_no import YesNo
from dissensus.kinds.registry import not_registered
from dissensus.kinds.task import Task
from dissensus.kinds.vote_models.base import VoteModel
from dissensus.models import settings
from dissensus.models.estimator import Estimator


def imported(reference: Any) -> Any:
    """A class, from itself or from "module:class" within this package."""
    return resolve_name(f"{__package__}.{reference}") if isinstance(reference, str) else reference


@dataclass(frozen=True)
class ModelEntry:
    reference: str | type[Estimator]
    settings: type[settings.ModelSettings]
    learns: Callable[[type[Task]], bool]  # whether it can learn that kind
    version: int = 1  # of its method. Raise it when the same settings give another result.

    @property
    def estimator(self) -> type[Estimator]:
        return imported(self.reference)


# By the name of a kind, its usual head. Any other name is for `heads.NAME.module`.
HEADS: dict[str, Any] = {
    "binary": "multitask.heads.labels:YesNoHead",
    "multilabel": "multitask.heads.labels:YesNoHead",
    "shares": "multitask.heads.labels:SharesHead",
    "multiclass": "multitask.heads.labels:ClassHead",
    "soft": "multitask.heads.labels:ClassHead",
    "ordinal": "multitask.heads.labels:OrdinalHead",
    "ordinal_shares": "multitask.heads.labels:OrdinalHead",
    "votes": "multitask.heads.votes:VoteHead",
    "annotators": "multitask.heads.votes:AnnotatorHead",
    "spans": "multitask.heads.tags:TagHead",
    "thresholds": "multitask.heads.tied:ThresholdHead",
    "gates": "multitask.heads.tied:GateHead",
}
# For `heads.NAME.loss`.
LOSSES: dict[str, Any] = {name: f"multitask.losses:{name}" for name in ("kl", "js", "mse", "focal")}
WEIGHTINGS: dict[str, Any] = {
    "fixed": "multitask.weighting.fixed:Fixed",
    "uncertainty": "multitask.weighting.uncertainty:Uncertainty",
}

MODELS = {
    "multitask": ModelEntry(
        "multitask.estimator:Multitask", settings.NeuralSettings, lambda k: k.kind in HEADS, 3
    ),
    "blend": ModelEntry(
        "blend:Blend", settings.NeuralSettings, lambda k: issubclass(k, VoteModel), 3
    ),
    "probe": ModelEntry(
        "probe.estimator:Probe",
        settings.ProbeSettings,
        lambda kind: kind.kind in HEADS and not kind.tags_tokens,
    ),
    "constituents": ModelEntry(
        "constituents.scorer:Constituents",
        settings.ConstituentsSettings,
        lambda kind: issubclass(kind, YesNo),
        version=2,
    ),
    "g_minimum": ModelEntry(
        "constituents.g_minimum:GMinimum",
        settings.GMinimumSettings,
        lambda kind: issubclass(kind, YesNo),
        version=2,
    ),
    "tfidf": ModelEntry(
        "linear.tfidf:Tfidf", settings.ModelSettings, lambda kind: kind.link is not None, 2
    ),
    "llm": ModelEntry("llm:Llm", settings.LoraSettings, lambda kind: issubclass(kind, Binary), 2),
}
# Models that are made of trained ones, and so are no value of `model`.
DERIVED = {
    "ensemble": "ensemble:Ensemble",
    "multitask_onnx": "export.graph:Graph",
    "blend_onnx": "blend:ExportedBlend",
}


def estimator_of(name: str) -> type[Estimator]:
    """The class that loads a stored model of that name."""
    if name in DERIVED:
        return imported(DERIVED[name])
    if name not in MODELS:
        raise not_registered("model", name)
    return MODELS[name].estimator

"""The registries of models, heads, losses and weightings. Built-in ones are imported lazily."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from dissensus.estimators import settings
from dissensus.estimators.base import Estimator
from dissensus.tasks.labels.yes_no import Binary, YesNo
from dissensus.tasks.registry import not_registered
from dissensus.tasks.task import Task
from dissensus.tasks.vote_models.base import VoteModel


def imported(reference: Any) -> Any:
    """Import a "module:name" of this package. Any other reference is returned as it is."""
    return resolve_name(f"dissensus.{reference}") if isinstance(reference, str) else reference


@dataclass(frozen=True)
class ModelEntry:
    reference: str | type[Estimator]
    settings: type[settings.ModelSettings]
    learns: Callable[[type[Task]], bool]  # whether it can learn that kind
    version: int = 1  # raise it when the same settings give another result

    @property
    def estimator(self) -> type[Estimator]:
        return imported(self.reference)


# Each kind's default head, and under other names the choices for `heads.NAME.module`.
HEADS: dict[str, Any] = {
    "binary": "training.heads.labels:YesNoHead",
    "multilabel": "training.heads.labels:YesNoHead",
    "shares": "training.heads.labels:SharesHead",
    "multiclass": "training.heads.labels:ClassHead",
    "soft": "training.heads.labels:ClassHead",
    "ordinal": "training.heads.labels:OrdinalHead",
    "ordinal_shares": "training.heads.labels:OrdinalHead",
    "regression": "training.heads.labels:RegressionHead",
    "votes": "training.heads.votes:VoteHead",
    "annotators": "training.heads.votes:AnnotatorHead",
    "spans": "training.heads.tags:TagHead",
    "self_supervised": "training.heads.self_supervised:MaskedLanguageModelHead",
    "thresholds": "training.heads.tied:ThresholdHead",
    "gates": "training.heads.tied:GateHead",
}
# For `heads.NAME.loss`.
LOSSES: dict[str, Any] = {name: f"training.losses:{name}" for name in ("kl", "js", "mse", "focal")}
WEIGHTINGS: dict[str, Any] = {
    "fixed": "training.weighting.base:Fixed",
    "uncertainty": "training.weighting.uncertainty:Uncertainty",
}

MODELS = {
    "multitask": ModelEntry(
        "training.estimator:Multitask", settings.NeuralSettings, lambda k: k.kind in HEADS, 4
    ),
    "blend": ModelEntry(
        "baselines.blend:Blend", settings.NeuralSettings, lambda k: issubclass(k, VoteModel), 4
    ),
    "committee": ModelEntry(
        "training.committee:Committee",
        settings.CommitteeSettings,
        lambda kind: kind.kind in HEADS and not kind.tags_tokens,
    ),
    "probe": ModelEntry(
        "baselines.probe:Probe",
        settings.ProbeSettings,
        lambda kind: kind.kind in HEADS and not kind.tags_tokens,
        version=2,
    ),
    "constituents": ModelEntry(
        "baselines.constituents.scorer:Constituents",
        settings.ConstituentsSettings,
        lambda kind: issubclass(kind, YesNo),
        version=3,
    ),
    "g_minimum": ModelEntry(
        "baselines.constituents.scorer:GMinimum",
        settings.GMinimumSettings,
        lambda kind: issubclass(kind, YesNo),
        version=3,
    ),
    "tfidf": ModelEntry(
        "baselines.linear.tfidf:Tfidf",
        settings.ModelSettings,
        lambda kind: kind.link is not None,
        version=3,
    ),
    "llm": ModelEntry(
        "baselines.llm:Llm", settings.LoraSettings, lambda kind: issubclass(kind, Binary), 3
    ),
}
# Models that are built from trained ones, and so cannot be chosen with `model=`.
DERIVED = {
    "ensemble": "serving.ensembles.estimator:Ensemble",
    "multitask_onnx": "serving.export.graph:Graph",
    "committee_onnx": "training.committee:ExportedCommittee",
    "blend_onnx": "baselines.blend:ExportedBlend",
}


def estimator_of(name: str) -> type[Estimator]:
    """Return the class that loads a stored model of that name."""
    if name in DERIVED:
        return imported(DERIVED[name])
    if name not in MODELS:
        raise not_registered("model", name)
    return MODELS[name].estimator

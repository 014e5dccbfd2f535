"""Register your own kind of label, head, loss, loss weighting or model.

A run folder stores only the registered name, so loading a run never imports code.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from dissensus.encoder.states import TokenStates
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS, ModelEntry
from dissensus.estimators.settings import ModelSettings
from dissensus.tasks.labels.yes_no import Binary
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.registry import KINDS
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.heads.labels import ClassHead, YesNoHead
from dissensus.training.heads.self_supervised import SelfSupervisedHead
from dissensus.training.weighting.base import Weighting

__all__ = [
    "ClassHead",
    "Estimator",
    "Head",
    "Job",
    "Metric",
    "ModelSettings",
    "Outputs",
    "Prediction",
    "SelfSupervisedHead",
    "Task",
    "TokenStates",
    "Weighting",
    "YesNoHead",
    "register_head",
    "register_kind",
    "register_loss",
    "register_model",
    "register_weighting",
]


def register_kind(kind: type[Task], head: type[Head] | None = None) -> None:
    """Register a kind of label for `heads.NAME.kind`. `model=multitask` also needs its `head`."""
    KINDS[kind.kind] = kind
    if head is not None:
        HEADS[kind.kind] = head


def register_head(name: str, head: type[Head]) -> None:
    """Register a head for `heads.NAME.module`. Its outputs must match the default head's."""
    HEADS[name] = head


def register_loss(name: str, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
    """Register a loss for `heads.NAME.loss`. It maps outputs and targets to each item's loss."""
    LOSSES[name] = loss


def register_weighting(name: str, weighting: type[Weighting]) -> None:
    """Register a way of combining the heads' losses, for `weighting=NAME`."""
    WEIGHTINGS[name] = weighting


def register_model(
    name: str,
    estimator: type[Estimator],
    kinds: Sequence[str] = (Binary.kind,),
    settings: type[ModelSettings] = ModelSettings,
    version: int = 1,
) -> None:
    """Register a model for `model=NAME`. Increase `version` whenever its results change."""
    MODELS[name] = ModelEntry(estimator, settings, lambda kind: kind.kind in kinds, version)

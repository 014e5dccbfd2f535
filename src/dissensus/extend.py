"""Bringing a kind, a head, a loss, a weighting or a model of your own.

Registering is all that makes a name known. A run folder holds only the name, so loading it
imports nothing.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from dissensus.encoder.states import TokenStates
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS, ModelEntry
from dissensus.estimators.settings import ModelSettings
from dissensus.tasks.labels.binary import Binary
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
    """For `heads.NAME.kind`. With a head, `model=multitask` can learn it."""
    KINDS[kind.kind] = kind
    if head is not None:
        HEADS[kind.kind] = head


def register_head(name: str, head: type[Head]) -> None:
    """For `heads.NAME.module`: a head in place of the kind's own, with the same outputs."""
    HEADS[name] = head


def register_loss(name: str, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
    """For `heads.NAME.loss`: from a batch's outputs and targets to each item's loss."""
    LOSSES[name] = loss


def register_weighting(name: str, weighting: type[Weighting]) -> None:
    """For `weighting=NAME`: how the heads' losses become one."""
    WEIGHTINGS[name] = weighting


def register_model(
    name: str,
    estimator: type[Estimator],
    kinds: Sequence[str] = (Binary.kind,),
    settings: type[ModelSettings] = ModelSettings,
    version: int = 1,
) -> None:
    """For `model=NAME`. Raise `version` when the same settings come to give another result."""
    MODELS[name] = ModelEntry(estimator, settings, lambda kind: kind.kind in kinds, version)

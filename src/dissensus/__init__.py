"""Train text classifiers on annotator disagreement, and predict where annotators disagree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError, DissensusWarning

if TYPE_CHECKING:
    from dissensus.annotation.api import Review, review
    from dissensus.annotation.inspect import inspect
    from dissensus.estimators.model import Model
    from dissensus.experiments.compare.api import compare
    from dissensus.experiments.run import Run, train
    from dissensus.serving.ensembles.api import ensemble
    from dissensus.serving.evaluation.api import evaluate
    from dissensus.serving.explain import explain
    from dissensus.serving.export.api import export
    from dissensus.serving.loading import load
    from dissensus.tasks.prediction import Prediction
    from dissensus.training.datamodule import MultitaskDataModule
    from dissensus.training.module import MultitaskModule

__version__ = "0.2.0"
__all__ = [
    "DissensusError",
    "DissensusWarning",
    "Model",
    "MultitaskDataModule",
    "MultitaskModule",
    "Prediction",
    "Review",
    "Run",
    "compare",
    "ensemble",
    "evaluate",
    "explain",
    "export",
    "inspect",
    "load",
    "review",
    "train",
]

# Each is imported on first use, so that `dissensus --help` answers at once.
_HOMES = {
    "Model": "estimators.model",
    "MultitaskDataModule": "training.datamodule",
    "MultitaskModule": "training.module",
    "Prediction": "tasks.prediction",
    "Review": "annotation.api",
    "Run": "experiments.run",
    "compare": "experiments.compare.api",
    "ensemble": "serving.ensembles.api",
    "evaluate": "serving.evaluation.api",
    "explain": "serving.explain",
    "export": "serving.export.api",
    "inspect": "annotation.inspect",
    "load": "serving.loading",
    "review": "annotation.api",
    "train": "experiments.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dissensus' has no attribute '{name}'")
    return getattr(import_module(f"dissensus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Train text classifiers on annotator disagreement, and predict where annotators disagree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError, DissensusWarning

if TYPE_CHECKING:
    from dissensus.annotation.api import Review as Review
    from dissensus.annotation.api import review as review
    from dissensus.annotation.inspect import inspect as inspect
    from dissensus.estimators.model import Model as Model
    from dissensus.experiments.compare.report import compare as compare
    from dissensus.experiments.run import Run as Run
    from dissensus.experiments.run import train as train
    from dissensus.serving.ensembles.api import ensemble as ensemble
    from dissensus.serving.evaluation.api import evaluate as evaluate
    from dissensus.serving.explain import explain as explain
    from dissensus.serving.export.api import export as export
    from dissensus.serving.loading import load as load
    from dissensus.tasks.prediction import Prediction as Prediction
    from dissensus.training.datamodule import MultitaskDataModule as MultitaskDataModule
    from dissensus.training.module import MultitaskModule as MultitaskModule

__version__ = "0.3.0"

# Each name's module is imported on first use, so that `dissensus --help` starts quickly.
_MODULES = {
    "Model": "estimators.model",
    "MultitaskDataModule": "training.datamodule",
    "MultitaskModule": "training.module",
    "Prediction": "tasks.prediction",
    "Review": "annotation.api",
    "Run": "experiments.run",
    "compare": "experiments.compare.report",
    "ensemble": "serving.ensembles.api",
    "evaluate": "serving.evaluation.api",
    "explain": "serving.explain",
    "export": "serving.export.api",
    "inspect": "annotation.inspect",
    "load": "serving.loading",
    "review": "annotation.api",
    "train": "experiments.run",
}
__all__ = ["DissensusError", "DissensusWarning"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dissensus' has no attribute '{name}'")
    return getattr(import_module(f"dissensus.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

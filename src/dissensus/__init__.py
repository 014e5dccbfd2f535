"""Train text classifiers on annotator disagreement, and predict where annotators disagree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError, DissensusWarning

if TYPE_CHECKING:
    from dissensus.api.comparing import compare
    from dissensus.api.ensembling import ensemble
    from dissensus.api.evaluating import evaluate
    from dissensus.api.exporting import export
    from dissensus.api.inspecting import inspect
    from dissensus.api.loading import load
    from dissensus.api.predict.explanation import explain
    from dissensus.api.reviewing import Review, review
    from dissensus.api.train.run import Run, train
    from dissensus.kinds.prediction import Prediction
    from dissensus.models.model import Model

__version__ = "0.2.0"
__all__ = [
    "DissensusError",
    "DissensusWarning",
    "Model",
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
    "Model": "models.model",
    "Prediction": "kinds.prediction",
    "Review": "api.reviewing",
    "Run": "api.train.run",
    "compare": "api.comparing",
    "ensemble": "api.ensembling",
    "evaluate": "api.evaluating",
    "explain": "api.predict.explanation",
    "export": "api.exporting",
    "inspect": "api.inspecting",
    "load": "api.loading",
    "review": "api.reviewing",
    "train": "api.train.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dissensus' has no attribute '{name}'")
    return getattr(import_module(f"dissensus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

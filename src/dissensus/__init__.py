"""Train text classifiers on annotator disagreement, and predict where annotators disagree."""

from dissensus.errors import DissensusError
from dissensus.models import Model, load
from dissensus.predictions import Prediction

__version__ = "0.1.0"
__all__ = ["DissensusError", "Model", "Prediction", "load"]

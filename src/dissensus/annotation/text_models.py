"""Build the text models whose predictions give `review` a prior for each item."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dissensus import progress
from dissensus.annotation.inference.choices import single_choices
from dissensus.annotation.inference.text import RegressionTargets, RidgeTextModel, TextModel
from dissensus.config.schema import Settings
from dissensus.data.annotations import Annotations
from dissensus.data.corpus import Corpus
from dissensus.data.language import language_of
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.errors import DissensusError
from dissensus.files import read_jsonl
from dissensus.readers.load import lacks_texts

LAYERS = 3  # for a linear model of votes, an encoder's lowest layers do as well as all
MIN_ITEMS = 30
FINE_TUNING_FOLDS = 3


def text_models(voted: Annotations, settings: Settings, fine_tune: bool) -> list[TextModel]:
    """Return the text models for these settings. Each scores the voted items, then the others."""
    if settings.model not in ("multitask", "tfidf"):
        raise DissensusError(
            f"review cannot use model={settings.model}. Leave it out, use model=tfidf for no "
            "encoder, or add recipe=fast for a fine-tuned one."
        )
    if fine_tune and settings.model == "tfidf":
        raise DissensusError("A recipe fine-tunes an encoder, which model=tfidf lacks. Drop one.")
    if lacks_texts(voted):
        progress.say("Most items have no text, so nothing is learnt from texts.")
        return []
    if len(voted.items) < MIN_ITEMS:
        progress.say(f"Under {MIN_ITEMS} voted items are too few to learn from their texts.")
        return []
    items = voted.items + voted.unvoted
    if settings.model == "tfidf":
        return [RidgeTextModel(items, None)]
    encoder, language = settings.encoder, settings.data.language
    if language == "auto":
        language = language_of([item.text for item in items])
    name = encoder.name or encoder.defaults.get(language) or encoder.defaults["other"]
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    layers = encoder.layers or LAYERS
    trainer = settings.trainer.model_copy(update={"precision": "32-true"})  # the same on any device
    frozen = FrozenEncoder(name, encoder.max_length, trainer, layers)

    def embed(texts: list[str]) -> np.ndarray:
        features = frozen([(text,) for text in texts], ArrayCache())
        if features.truncated:
            progress.say(
                f"Texts longer than the encoder reads (encoder.max_length={encoder.max_length}): "
                f"{features.truncated:,}. The model of their n-grams reads them whole."
            )
        return features.states

    quick = RidgeTextModel(items, embed)
    return [quick, FineTuned(voted, settings)] if fine_tune else [quick]


@dataclass(frozen=True)
class FineTuned:
    """A text model that fine-tunes the recipe on soft labels, with cross-validation."""

    voted: Annotations
    settings: Settings

    def __call__(self, targets: RegressionTargets) -> list[np.ndarray]:
        from dissensus.experiments.checks import check_settings
        from dissensus.experiments.experiment import Experiment
        from dissensus.serving.loading import load

        with TemporaryDirectory() as scratch:
            settings = self.settings.model_copy(update={"out": scratch, "folds": FINE_TUNING_FOLDS})
            check_settings(settings)
            experiment = Experiment(settings, Corpus.of("votes", self.voted))
            experiment.train(experiment.checked_splits())
            folder = experiment.folder.path
            by_key = {
                line["id"]: line["score"] for line in read_jsonl(folder / "predictions.jsonl")
            }
            scores = [by_key[item.key] for item in self.voted.items]
            if self.voted.unvoted:
                predictions = load(folder).predict([item.text for item in self.voted.unvoted])
                scores += [prediction.score for prediction in predictions]
        shares = np.array([[score[label] for label in self.voted.scale.labels] for score in scores])
        if self.voted.scale.name != "multilabel":
            shares = shares @ single_choices(self.voted)[0].coding
        return [shares - shares.mean(axis=0)]

"""The text models whose predictions give `review` a prior for each item.

They are cross-fitted. An item's score comes from a model of the other folds, and copies of a
text share a fold, so neither its own votes nor its copies' votes reach its prior.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from dissensus import progress
from dissensus.annotation.inference.choices import single_choices
from dissensus.baselines.linear.regression import cross_fitted, ridge
from dissensus.baselines.linear.tfidf import hashed_ngrams
from dissensus.config.schema import Settings
from dissensus.data.annotations import Annotations, Item
from dissensus.data.corpus import Corpus
from dissensus.data.placement import ByContent
from dissensus.data.words import language_of
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.errors import DissensusError
from dissensus.readers.load import lacks_texts

LAYERS = 3  # for a linear model of votes, an encoder's lowest layers do as well as all
PENALTY = 4.0
MIN_ITEMS = 30
MANY_ITEMS = 20_000  # from this size, five folds are as good as ten
FINE_TUNING_FOLDS = 3

# Takes targets (items, axes) and sample weights. Returns one or more arrays of scores.
TextModel = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


def text_models(voted: Annotations, settings: Settings, fine_tune: bool) -> list[TextModel]:
    """Return the text models for these settings. Each scores the voted items, then the others."""
    if settings.model not in ("multitask", "tfidf"):
        raise DissensusError(f"review cannot use model={settings.model}. Drop it, or use tfidf.")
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
    language = language_of([item.text for item in items]) if language == "auto" else language
    name = encoder.name or encoder.defaults.get(language) or encoder.defaults["other"]
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    trainer = settings.trainer.model_copy(update={"precision": "32-true"})  # the same on any device
    frozen = FrozenEncoder(name, encoder.max_length, trainer, encoder.layers or LAYERS)

    def embed(texts: list[str]) -> np.ndarray:
        features = frozen([(text,) for text in texts], ArrayCache())
        if features.truncated:
            limit = f"encoder.max_length={encoder.max_length}"
            progress.say(f"Texts that the encoder truncates ({limit}): {features.truncated:,}.")
        return features.states

    ridges = RidgeTextModel(items, embed)
    return [ridges, lambda *_: [_fine_tuned_scores(voted, settings)]] if fine_tune else [ridges]


class RidgeTextModel:
    """Ridge regressions on character n-grams and, if `embed` is given, on frozen embeddings."""

    def __init__(self, items: Sequence[Item], embed: Callable[[list], np.ndarray] | None) -> None:
        fields = list(map(list, zip(*(item.text for item in items), strict=True)))
        self.features = [sparse.hstack(list(map(hashed_ngrams, fields)), format="csr")]
        if embed is not None:
            embeddings = [normalize(x - x.mean(axis=0)) for x in map(embed, fields)]
            self.features.insert(0, np.hstack(embeddings))
        for features in self.features:
            features /= len(fields) ** 0.5
        self.folds = ByContent(items).folds(10 if len(items) < MANY_ITEMS else 5)

    def __call__(self, targets: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        def fit(features: Any, rows: np.ndarray) -> np.ndarray:
            advance(1)
            if not (rows := rows & (weights > 0)).any():
                return np.zeros((features.shape[1] + 1, targets.shape[1]))
            # There is no intercept, because the other folds' mean falls as this fold's rises.
            centred = targets[rows] - np.average(targets[rows], axis=0, weights=weights[rows])
            centred, own_weights = centred.astype(np.float32), weights[rows].astype(np.float32)
            options = {"fit_intercept": False, "tol": 1e-2, "copy_X": False}
            return ridge(features[rows], centred, PENALTY, own_weights, **options)

        steps = len(self.features) * len(np.unique(self.folds))
        with progress.steps("Learning from the texts", steps) as advance:
            return [cross_fitted(own, self.folds, partial(fit, own)) for own in self.features]


def _fine_tuned_scores(voted: Annotations, settings: Settings) -> np.ndarray:
    """Fine-tune the recipe on soft labels with cross-validation, and return its centred scores."""
    from dissensus.experiments.checks import check_settings
    from dissensus.experiments.experiment import Experiment
    from dissensus.files import read_jsonl
    from dissensus.serving.loading import load

    with TemporaryDirectory() as scratch:
        settings = settings.model_copy(update={"out": scratch, "folds": FINE_TUNING_FOLDS})
        check_settings(settings)
        experiment = Experiment(settings, Corpus.of("votes", voted))
        experiment.train(experiment.checked_splits())
        folder = experiment.folder.path
        by_key = {line["id"]: line["score"] for line in read_jsonl(folder / "predictions.jsonl")}
        scores = [by_key[item.key] for item in voted.items]
        if voted.unvoted:
            scores += [x.score for x in load(folder).predict([x.text for x in voted.unvoted])]
    shares = np.array([[score[label] for label in voted.scale.labels] for score in scores])
    if voted.scale.name != "multilabel":
        shares = shares @ single_choices(voted)[0].coding
    return shares - shares.mean(axis=0)

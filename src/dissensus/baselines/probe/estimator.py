"""The estimator of `model=probe`: a single head on frozen features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from dissensus import progress
from dissensus.baselines.linear.ngrams import Ngrams
from dissensus.baselines.probe.features import Features
from dissensus.baselines.probe.fitting import best_head, outputs_of
from dissensus.data.inputs import FIELD_SEPARATOR, Text, joined
from dissensus.data.words import word_spans
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.encoder.model import Encoder
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.migration import head_weights
from dissensus.estimators.settings import ProbeSettings
from dissensus.tasks.prediction import Explanation, Prediction, Word
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.network import head_for

MOST_WORDS = 100  # to explain in each field, since every word costs a forward pass
HEAD = "head."  # the prefix of the head's arrays in weights.safetensors


class Probe(Estimator):
    explained_by = "leaving out each word in turn"

    def __init__(self, task: Task, features: Features, head: Head) -> None:
        self.task, self.features, self.head = task, features, head.eval()
        self.cache: ArrayCache | None = None  # features are cached only during a run
        self.fit_details: dict[str, Any] = {}

    @classmethod
    def check(cls, settings: ProbeSettings) -> None:
        for name in settings.encoders:
            Encoder.check(name)

    @classmethod
    def fit(cls, job: Job) -> Self:
        settings: ProbeSettings = job.settings
        hardware = Hardware.of(settings.trainer)
        main = job.tasks[settings.main]
        train, validation = main.labelled(job.train), main.texts(job.validation)
        texts, ngrams = main.texts(train), Ngrams()
        ngrams.learn([joined(text) for text in texts])
        encoders = [
            FrozenEncoder(name, settings.max_length, hardware.settings)
            for name in settings.encoders
        ]
        progress.say(f"Features: {', '.join([*settings.encoders, 'TF-IDF'])}")
        features = Features(encoders, ngrams)
        learnt = features.fit(texts, main.regression_targets(train), settings.seed)
        if cut := features.truncated(texts):
            progress.say(f"{cut:,} training texts cut to {settings.max_length} tokens")
        held, _ = features(validation, ArrayCache())
        head, penalty = best_head(
            main, (learnt, main.gold(train)), (held, main.gold(job.validation)), settings
        )
        model = cls(job.task, features, head)
        model.cache, model.validation_outputs = ArrayCache(), Outputs(outputs_of(head, held))
        model.fit_details = {"hardware": str(hardware), "penalty": penalty}
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        features, truncated = self.features(texts, self.cache)
        return Outputs(outputs_of(self.head, features), truncated)

    def slices(self) -> list[OutputSlice]:
        return [OutputSlice(self.head.readout())]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Attribute to each word the drop in the model's output when that word is removed."""
        spans, variants, offset = [], [text], 0
        for number, field in enumerate(text):
            for start, end in word_spans(field)[:MOST_WORDS]:
                spans.append((offset + start, offset + end))
                shorter = field[:start] + field[end:].removeprefix(" ")
                variants.append((*text[:number], shorter, *text[number + 1 :]))
            offset += len(field) + len(FIELD_SEPARATOR)
        answers = self.head.readout().answers(self.task, self.outputs(variants).values, {}, None)
        task, outputs, _ = answers[self.task.name]
        whole, *without = task.evidence(outputs, label).tolist()
        return Explanation([Word(*s, whole - rest) for s, rest in zip(spans, without, strict=True)])

    def details(self) -> dict[str, Any]:
        return {**self.fit_details, "usual_votes": readout_of(self.head.task).usual_panel}

    def save(self, folder: Path) -> dict[str, Any]:
        features = self.features
        arrays = features.ngrams.save(folder)
        arrays |= {f"block{n}": np.ascontiguousarray(w) for n, w in enumerate(features.weights)}
        arrays |= {HEAD + name: w.numpy(force=True) for name, w in self.head.state_dict().items()}
        save_file(arrays, folder / "weights.safetensors")
        return {
            "head": self.head.task.to_json(),
            "blocks": len(features.weights),
            "encoders": [
                encoder.save(folder / f"encoder{n}") for n, encoder in enumerate(features.encoders)
            ],
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        arrays = load_file(folder / "weights.safetensors")
        encoders = [
            FrozenEncoder.load(folder / f"encoder{n}", stored)
            for n, stored in enumerate(state["encoders"])
        ]
        weights = [arrays[f"block{n}"] for n in range(state["blocks"])]
        head = head_for(task_from_json(state["head"]), weights[-1].shape[1])
        own = {name: array for name, array in arrays.items() if name.startswith(HEAD)}
        stored = {name.removeprefix(HEAD): torch.tensor(array) for name, array in own.items()}
        head.load_state_dict(head_weights(stored, head.state_dict()))
        return cls(task, Features(encoders, Ngrams.load(folder, arrays), weights), head)

"""`model=probe`: one head, fitted to a few features from frozen pretrained models.

A pretrained classifier's logits are used as they are. Each high-dimensional block (an encoder's
states, or a field's n-grams) is reduced by a ridge regression on the training labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from dissensus import progress
from dissensus.baselines.linear.regression import apply, cross_fitted, ridge
from dissensus.baselines.linear.tfidf import Ngrams
from dissensus.data.corpus import Subset
from dissensus.data.inputs import FIELD_SEPARATOR, Text, joined
from dissensus.data.words import word_spans
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.encoder.model import Encoder
from dissensus.encoder.states import TokenStates
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.migration import head_weights
from dissensus.estimators.settings import ProbeSettings
from dissensus.tasks.prediction import Explanation, Prediction, Word
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task
from dissensus.tasks.vote_models.base import VoteModel
from dissensus.training.heads.base import Head
from dissensus.training.losses import loss_for
from dissensus.training.network import head_for

FOLDS = 5
PENALTIES = (0.3, 2.0)  # on the head's weights; validation chooses one
MAX_WORDS = 100  # to explain in each field, since every word costs a forward pass


@dataclass(eq=False)
class Probe(Estimator):
    explained_by = "leaving out each word in turn"

    task: Task
    encoders: list[FrozenEncoder]
    ngrams: Ngrams
    # Each block's ridge weights, then the standardisation. All are shaped (inputs + 1, outputs).
    weights: list[np.ndarray] = field(default_factory=list)
    cache: ArrayCache | None = None  # features are cached only during a run
    head: Head = field(init=False)
    fit_details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def check(cls, settings: ProbeSettings) -> None:
        for name in settings.encoders:
            Encoder.check(name)

    @classmethod
    def fit(cls, job: Job) -> Self:
        settings: ProbeSettings = job.settings
        hardware, main = Hardware.of(settings.trainer), job.tasks[settings.main]
        names, train = settings.encoders, main.labelled(job.train)
        encoders = [FrozenEncoder(name, settings.max_length, hardware.settings) for name in names]
        progress.say(f"Features: {', '.join([*names, 'TF-IDF'])}")
        model = cls(job.task, encoders, Ngrams(), cache=ArrayCache())
        features, heads = _as_states(model._fit_features(main, train, settings.seed)), {}
        with progress.steps("Fitting", len(PENALTIES)) as advance:
            for penalty in PENALTIES:
                heads[penalty] = _fit_head(main, features, main.gold(train), penalty, settings)
                advance(1)
        held, gold = model._features(main.texts(job.validation))[0], main.gold(job.validation)
        labelled = torch.tensor([label is not None for label in gold])
        losses = {p: h.losses(h(held), h.targets(gold))[labelled].sum() for p, h in heads.items()}
        best = min(PENALTIES, key=lambda penalty: float(losses[penalty]))
        model.head, model.fit_details = heads[best], {"hardware": str(hardware), "penalty": best}
        model.validation_outputs = model._outputs(held, 0)
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return self._outputs(*self._features(texts))

    def slices(self) -> list[OutputSlice]:
        return [OutputSlice(self.head.readout())]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Attribute to each word the drop in the model's output when that word is removed."""
        spans, variants, offset = [], [text], 0
        for number, string in enumerate(text):
            for start, end in word_spans(string)[:MAX_WORDS]:
                spans.append((offset + start, offset + end))
                shorter = string[:start] + string[end:].removeprefix(" ")
                variants.append((*text[:number], shorter, *text[number + 1 :]))
            offset += len(string) + len(FIELD_SEPARATOR)
        answers = self.head.readout().answers(self.task, self.outputs(variants).values, {}, None)
        task, outputs, _ = answers[self.task.name]
        whole, *without = task.evidence(outputs, label).tolist()
        return Explanation([Word(*s, whole - rest) for s, rest in zip(spans, without, strict=True)])

    def details(self) -> dict[str, Any]:
        return {**self.fit_details, "usual_votes": self.head.readout().usual_panel}

    def save(self, folder: Path) -> dict[str, Any]:
        arrays = self.ngrams.save(folder)
        arrays |= {f"block{n}": np.ascontiguousarray(w) for n, w in enumerate(self.weights)}
        arrays |= {f"head.{n}": w.numpy(force=True) for n, w in self.head.state_dict().items()}
        save_file(arrays, folder / "weights.safetensors")
        encoders = [each.save(folder / f"encoder{n}") for n, each in enumerate(self.encoders)]
        return {"head": self.head.task.to_json(), "blocks": len(self.weights), "encoders": encoders}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        arrays, saved = load_file(folder / "weights.safetensors"), enumerate(state["encoders"])
        encoders = [FrozenEncoder.load(folder / f"encoder{n}", stored) for n, stored in saved]
        weights = [arrays[f"block{n}"] for n in range(state["blocks"])]
        model = cls(task, encoders, Ngrams.load(folder, arrays), weights)
        model.head = head_for(task_from_json(state["head"]), weights[-1].shape[1]).eval()
        names = (name for name in arrays if name.startswith("head."))
        stored = {name.removeprefix("head."): torch.tensor(arrays[name]) for name in names}
        model.head.load_state_dict(head_weights(stored, model.head.state_dict()))
        return model

    def _outputs(self, features: TokenStates, truncated: int) -> Outputs:
        values = self.head.corrected(self.head(features).double())
        return Outputs(values.numpy(force=True), truncated)

    def _blocks(self, texts: Sequence[Text]) -> tuple[list[np.ndarray], list[Any], int]:
        """Return the classifiers' outputs, the blocks to reduce, and the count of cut texts."""
        frozen = [encoder(texts, self.cache) for encoder in self.encoders]
        logits = [each.logits.astype(float) for each in frozen]
        # Probabilities are appended because they saturate, as ratings do.
        outputs = [np.c_[x, softmax(x, axis=1)] if x.shape[1] > 1 else x for x in logits]
        blocks = [each.states.astype(float) for each in frozen]
        blocks += map(self.ngrams, zip(*texts, strict=True))
        return outputs, blocks, max((each.truncated for each in frozen), default=0)

    def _features(self, texts: Sequence[Text]) -> tuple[TokenStates, int]:
        columns, blocks, truncated = self._blocks(texts)
        columns += map(apply, blocks, self.weights)
        return _as_states(apply(np.hstack(columns), self.weights[-1])), truncated

    def _fit_features(self, task: Task, train: Subset, seed: int) -> np.ndarray:
        """Fit the regressions, and return the training texts' out-of-fold features.

        With in-sample features, the head would rely too much on blocks that overfit.
        """
        texts, targets = task.texts(train), _ridge_targets(task, train)
        self.ngrams.learn([joined(text) for text in texts])
        columns, blocks, truncated = self._blocks(texts)
        if truncated:
            progress.say(f"{truncated:,} training texts are cut to encoder.max_length")
        folds = np.zeros(len(texts))
        splitter = KFold(min(FOLDS, len(texts)), shuffle=True, random_state=seed)
        for fold, (_, held) in enumerate(splitter.split(targets)):
            folds[held] = fold
        with progress.steps("Fitting", len(blocks)) as advance:
            for block in blocks:
                columns.append(cross_fitted(block, folds, partial(_ridge, block, targets)))
                self.weights.append(_ridge(block, targets, np.full(len(texts), True)))
                advance(1)
        scaler = StandardScaler().fit(np.hstack(columns))
        self.weights.append(np.vstack([np.diag(1 / scaler.scale_), -scaler.mean_ / scaler.scale_]))
        return apply(np.hstack(columns), self.weights[-1])


def _ridge_targets(task: Task, train: Subset) -> np.ndarray:
    """Return each item's label or vote shares or, on an ordinal scale, its mean level."""
    is_votes = isinstance(task, VoteModel)
    targets = np.array(train.column("soft_label")) if is_votes else task.targets(task.gold(train))
    return targets @ np.arange(targets.shape[1])[:, None] if task.has_order else targets


def _ridge(block: Any, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Fit a ridge regression whose penalty is the block's total variance."""
    variance = StandardScaler(with_mean=False).fit(block[rows]).var_.sum()
    return ridge(block[rows], targets[rows], variance or 1.0)


def _fit_head(
    task: Task, features: TokenStates, gold: list[Any], penalty: float, settings: ProbeSettings
) -> Head:
    """Fit a head with an L2 penalty, by full-batch L-BFGS."""
    torch.manual_seed(settings.seed)
    head, loss = head_for(task, features.values.shape[-1]).eval(), settings.head.loss
    targets, losses = head.targets(gold), loss_for(loss, task) if loss else head.losses
    head.prepare(targets, torch.ones(len(gold)), balance=False)
    limits: dict[str, Any] = {"max_iter": 100, "tolerance_change": 1e-6, "history_size": 10}
    optimiser = torch.optim.LBFGS(head.parameters(), line_search_fn="strong_wolfe", **limits)

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        total = (losses(head(features), targets).sum() + penalty * head.penalty() / 2) / len(gold)
        total.backward()
        return total

    optimiser.step(objective)
    return head.requires_grad_(False)


def _as_states(features: np.ndarray) -> TokenStates:
    """Present each text's features to a head as the state of a single token."""
    values, zeros = torch.tensor(features[:, None]).float(), torch.zeros(len(features), 1).long()
    return TokenStates(values, zeros == 0, zeros, torch.stack([zeros, zeros], dim=2))

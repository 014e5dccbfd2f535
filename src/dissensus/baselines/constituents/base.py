"""The base class of the constituent scorer and G-Minimum, and the decision rules that it fits."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import torch
from safetensors.torch import load, save_file
from torch import Tensor

from dissensus import progress
from dissensus.baselines.constituents.embedding import Embedded, WordEmbedder
from dissensus.baselines.constituents.search import CellIndex, Index
from dissensus.config.schema import ScorerSettings
from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text, joined
from dissensus.data.words import Span
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.model import Encoder
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.settings import WordScorerSettings
from dissensus.tasks.labels.yes_no import YesNo
from dissensus.tasks.prediction import Explanation, Prediction, Word
from dissensus.tasks.readout import readout_of
from dissensus.tasks.scoring.calibration import Calibration, metric_curve
from dissensus.tasks.task import Task

PSIS = [round(0.5 + 0.05 * step, 2) for step in range(10)]
QUANTILES = 200
Scored = tuple[list[Span], np.ndarray]  # a text's words, and their scores as (words, ψ, labels)


def _lowest_non_zero(scores: np.ndarray, axis: int) -> np.ndarray:
    lowest = np.where(scores == 0, np.inf, scores).min(axis=axis)
    return np.where(np.isinf(lowest), 0, lowest)


AGGREGATE: dict[str, Callable[..., np.ndarray]] = {
    "sum": np.sum,
    "mean": np.mean,
    "median": np.median,
    "minimum": np.min,
    "lowest_non_zero": _lowest_non_zero,
}


class Rule(NamedTuple):
    """Predict agreement (or no) if the aggregated word score at `psi` is at least `pi`."""

    aggregation: str
    psi: float
    pi: float
    validation: float  # the rule's metric on validation


def aggregate(aggregation: str, words: Sequence[np.ndarray]) -> np.ndarray:
    """Reduce each text's (words, ψ, labels) scores to (texts, ψ, labels). No words give 0."""
    function = AGGREGATE[aggregation]
    totals = [function(text, axis=0) if len(text) else text.sum(axis=0) for text in words]
    # Rounding stops floating-point noise between batches from moving a score across π.
    return np.array(totals, dtype=np.float64).round(5)


def choose_rule(
    aggregation: str,
    aggregates: np.ndarray,
    psis: Sequence[float],
    gold: np.ndarray,
    metric: str,
    pi: float | None = None,
) -> Rule:
    """Return one label's best ψ and π, given (texts, ψ) aggregates. The first wins a tie."""
    rules = []
    for psi, values in zip(psis, aggregates.T, strict=True):
        candidates = _candidate_pis(values, metric) if pi is None else np.array([pi])
        curve = metric_curve(metric, gold, -values, -candidates)
        rules.append(Rule(aggregation, psi, float(candidates[curve.argmax()]), float(curve.max())))
    return max(rules, key=lambda rule: rule.validation)


def surface(
    aggregates: np.ndarray, psis: Sequence[float], gold: np.ndarray, metric: str
) -> dict[str, Any]:
    """Return the validation metric on a grid of ψ (rows) and π (columns), for the report."""
    low, high = np.quantile(aggregates, [0.01, 0.99])
    pis = np.linspace(low - 0.05, high + 0.05, 30)
    rows = [metric_curve(metric, gold, -values, -pis).round(4).tolist() for values in aggregates.T]
    return {"metric": metric, "psi": list(psis), "pi": pis.round(4).tolist(), "values": rows}


def _candidate_pis(values: np.ndarray, metric: str) -> np.ndarray:
    """Return candidates for π: the paper's steps of 0.1, or quantiles for a rare class's F1."""
    if metric == "f1":
        levels = np.unique(values)
        between = np.append((levels[1:] + levels[:-1]) / 2, levels[-1] + 0.1)
        wanted = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="lower")
        return np.unique(between[np.searchsorted(levels, wanted)])
    return np.arange(np.floor(values.min() * 10), np.ceil(values.max() * 10) + 1) / 10


class WordScorer(Estimator):
    """Score each word by its nearest indexed words, and aggregate the scores for the text.

    As in the paper, an internal score above 0 means agreement. The outputs are negated, so that
    higher means yes. They have a column for each label under the chosen rules, and then under each
    aggregation's best rules. Subclasses decide which words are indexed, and with what values.
    """

    aggregations: ClassVar[Sequence[str]]

    task: YesNo
    index: Index
    rules: dict[str, list[Rule]]  # for each aggregation, one for each label
    chosen: list[Rule]  # one for each label

    def __init__(self, task: Task, embedder: WordEmbedder) -> None:
        self.task, self.embedder = cast(YesNo, task), embedder

    @abstractmethod
    def select(self, text: str) -> list[Span]: ...

    @abstractmethod
    def build(self, job: Job, train: Subset, texts: list[str], values: np.ndarray) -> None:
        """Build the index. `values` is (texts, labels): +1 for agreement or no, otherwise −1."""

    @abstractmethod
    def word_scores(self, words: Embedded, psis: list[float]) -> Tensor:
        """Return each word's score at each cosine threshold, shaped (words, ψ, labels)."""

    @classmethod
    def check(cls, settings: WordScorerSettings) -> None:
        Hardware.of(settings.trainer)
        Encoder.check(str(settings.encoder.name), layers=settings.encoder.layers)

    @classmethod
    def fit(cls, job: Job) -> Self:
        settings: WordScorerSettings = job.settings
        hardware, task = Hardware.of(settings.trainer), job.task
        encoder = Encoder.load(str(settings.encoder.name), layers=settings.encoder.layers)
        model = cls(task, WordEmbedder(encoder, hardware, ArrayCache()))
        train = task.labelled(job.train)
        texts = [joined(text) for text in task.texts(train)]
        model.build(job, train, texts, 1.0 - 2.0 * _gold(task, train))
        size = f"{len(model.index.vectors):,} words indexed"
        progress.say(f"{settings.encoder.name} on {hardware}: {size}; the search is {model.index}")
        psis = PSIS if settings.scorer.psi is None else [settings.scorer.psi]
        scored = model._score(task.texts(job.validation), psis, "Scoring validation")
        model._choose(settings.scorer, scored, psis, _gold(task, job.validation))
        if len(model.chosen) == 1:
            [rule] = model.chosen
            progress.say(f"Aggregation {rule.aggregation}, ψ {rule.psi:g}, π {rule.pi:.3g}")
        model.validation_outputs = model._outputs(scored, psis)
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        psis = sorted({rule.psi for by_label in self.rules.values() for rule in by_label})
        return self._outputs(self._score(texts, psis, "Scoring"), psis)

    def slices(self) -> list[OutputSlice]:
        readout, slices = readout_of(self.task), []
        for place, (alias, own) in enumerate(self._rule_sets().items()):
            columns = slice(place * len(own), (place + 1) * len(own))
            fitted = {self.task.name: Calibration(threshold=[-r.pi for r in own], logistic=False)}
            slices.append(OutputSlice(readout, columns, alias=alias, calibrations=fitted))
        return slices

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        words = prediction.words
        return Explanation([Word(a, b, np.ravel(lean)[label].item()) for a, b, lean in words])

    def details(self) -> dict[str, Any]:
        return {
            "hardware": str(self.embedder.hardware),
            "indexed_words": len(self.index.vectors),
            "search": str(self.index),
            "embedded_texts": self.embedder.states.computed,
            "chosen": [rule._asdict() for rule in self.chosen],
            "rules": {name: [r._asdict() for r in own] for name, own in self.rules.items()},
            "surface": self.surface,
        }

    def save(self, folder: Path) -> dict[str, Any]:
        self.embedder.encoder.save(folder / "encoder")
        arrays = {entry.name: getattr(self.index, entry.name) for entry in fields(self.index)}
        save_file(arrays, folder / "index.safetensors")
        return {**self.embedder.hardware.stored, "rules": self.rules, "chosen": self.chosen}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        encoder = Encoder.load_saved(folder / "encoder")
        model = cls(task, WordEmbedder(encoder, Hardware.for_saved(state), cache=None))
        arrays = load((folder / "index.safetensors").read_bytes())  # Windows locks a mapped file
        model.index = (CellIndex if "cells" in arrays else Index)(**arrays)
        model.rules = {name: [Rule(*r) for r in stored] for name, stored in state["rules"].items()}
        model.chosen = [Rule(*rule) for rule in state["chosen"]]
        return model

    def _choose(
        self, given: ScorerSettings, scored: list[Scored], psis: list[float], gold: np.ndarray
    ) -> None:
        """Choose each label's aggregation, ψ and π on validation, unless the settings fix them."""
        metric = self.task.threshold_metric
        wanted = [n for n in self.aggregations if n == given.aggregation] or self.aggregations
        by_text = [scores for _, scores in scored]
        aggregates = {name: aggregate(name, by_text) for name in self.aggregations}
        self.rules = {}
        for name, values in aggregates.items():
            pi = given.pi if name in wanted else None
            self.rules[name] = [
                choose_rule(name, values[..., label], psis, gold[:, label], metric, pi)
                for label in range(gold.shape[1])
            ]
        by_label = zip(*(self.rules[name] for name in wanted), strict=True)
        self.chosen = [max(rivals, key=lambda rule: rule.validation) for rivals in by_label]
        first = aggregates[self.chosen[0].aggregation][..., 0]
        self.surface = surface(first, psis, gold[:, 0], metric)

    def _queries(self, words: Embedded) -> Tensor:
        return torch.from_numpy(words.vectors).to(self.embedder.hardware.device)

    def _rule_sets(self) -> dict[str, list[Rule]]:
        return {"": self.chosen, **(self.rules if len(self.rules) > 1 else {})}

    def _score(self, texts: Sequence[Text], psis: list[float], label: str) -> list[Scored]:
        scored: list[Scored] = []
        for words in self.embedder([joined(text) for text in texts], self.select, label):
            scores = self.word_scores(words, psis).numpy()
            ends = np.cumsum([len(spans) for spans in words.spans])
            scored += zip(words.spans, np.split(scores, ends[:-1]), strict=True)
        return scored

    def _outputs(self, scored: list[Scored], psis: list[float]) -> Outputs:
        by_text = [scores for _, scores in scored]
        aggregates = {name: aggregate(name, by_text) for name in self.rules}
        columns = [
            aggregates[rule.aggregation][:, psis.index(rule.psi), label]
            for by_label in self._rule_sets().values()
            for label, rule in enumerate(by_label)
        ]
        levels, words = [psis.index(rule.psi) for rule in self.chosen], []
        for spans, scores in scored:
            leans = 0.0 - scores[:, levels, range(len(levels))].astype(float).round(4)
            pairs = zip(spans, leans.tolist(), strict=True)
            words.append([Word(*span, self.task.shaped(lean)) for span, lean in pairs])
        return Outputs(0.0 - np.stack(columns, axis=1), words=words)


def _gold(task: Task, part: Subset) -> np.ndarray:
    return task.targets(task.gold(part)).astype(np.float32)

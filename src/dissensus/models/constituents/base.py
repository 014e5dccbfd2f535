"""What the two scorers share: all but which words they index, and with what values."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from safetensors.torch import load_file, save_file
from torch import Tensor

from dissensus import progress
from dissensus.encoder.cache import ArrayCache
from dissensus.scoring.calibration import yes_no_predictions
from dissensus.models.constituents.embedding import Embedded, WordEmbedder
from dissensus.models.constituents.rules import PSIS, Rule, aggregate, choose_rule, surface
from dissensus.models.constituents.search import Index
from dissensus.data.corpus import Views
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.models import Job, Model
from dissensus.kinds.prediction import Explanation, Prediction, Word
from dissensus.config.schema import ScorerSettings, Settings
from dissensus.kinds.task import Task
from dissensus.data.words import Span

Scored = tuple[list[Span], np.ndarray]  # a text's words, and their scores as (words, ψ, labels)


class WordScorer(Model):
    """Scores follow the paper, where above 0 is agreement, until they leave as predictions."""

    probabilities = False
    aggregations: ClassVar[Sequence[str]]

    index: Index
    rules: dict[str, list[Rule]]  # for each aggregation, one for each label
    chosen: list[Rule]  # one for each label

    def __init__(self, task: Task, embedder: WordEmbedder) -> None:
        self.task, self.embedder = task, embedder

    @abstractmethod
    def _select(self, text: str) -> list[Span]: ...

    @abstractmethod
    def _build(self, job: Job, train: Views, values: np.ndarray) -> None:
        """Make the index. `values` is (texts, labels): +1 for agreement or no, else −1."""

    @abstractmethod
    def _word_scores(self, texts: Sequence[str], words: Embedded, psis: list[float]) -> Tensor:
        """Shaped (words, ψ, labels)."""

    @classmethod
    def _check(cls, settings: Settings) -> None:
        Hardware.pick(settings.trainer["accelerator"])
        Encoder.check(str(settings.encoder.name))

    @classmethod
    def _fit(cls, job: Job) -> tuple[Self, list[Prediction]]:
        settings, task = job.settings, job.task
        hardware = Hardware.pick(
            settings.trainer["accelerator"], str(settings.trainer["precision"])
        )
        model = cls(
            task, WordEmbedder(Encoder.load(str(settings.encoder.name)), hardware, ArrayCache())
        )
        train = task.labelled(job.train)
        model._build(job, train, 1.0 - 2.0 * _gold(task, train))
        progress.say(
            f"{settings.encoder.name} on {hardware}: {len(model.index.vectors):,} words indexed"
        )
        psis = PSIS if settings.scorer.psi is None else [settings.scorer.psi]
        chunks = model._score(task.texts(job.validation), psis, "Scoring validation")
        scored = [one for chunk in chunks for one in chunk]
        model._choose(settings.scorer, scored, psis, _gold(task, job.validation))
        if task.kind == "binary":
            rule = model.chosen[0]
            progress.say(f"Aggregation {rule.aggregation}, ψ {rule.psi:g}, π {rule.pi:.3g}")
        return model, model._read(scored, psis)

    def _choose(
        self, given: ScorerSettings, scored: list[Scored], psis: list[float], gold: np.ndarray
    ) -> None:
        metric = self.task.metric if self.task.kind == "binary" else "f1"
        wanted = [name for name in self.aggregations if name == given.aggregation]
        wanted = wanted or list(self.aggregations)
        scores = [one for _, one in scored]
        aggregates = {name: aggregate(name, scores) for name in self.aggregations}
        self.rules = {}
        for name, found in aggregates.items():
            pi = given.pi if name in wanted else None
            self.rules[name] = [
                choose_rule(name, found[..., label], psis, gold[:, label], metric, pi)
                for label in range(gold.shape[1])
            ]
        rivals = zip(*(self.rules[name] for name in wanted), strict=True)
        self.chosen = [max(rules, key=lambda rule: rule.validation) for rules in rivals]
        first = aggregates[self.chosen[0].aggregation][..., 0]
        self.surface = surface(first, psis, gold[:, 0], metric)

    def _predict(self, texts: list[str]) -> list[Prediction]:
        psis = sorted({rule.psi for rules in self.rules.values() for rule in rules})
        return [
            one for chunk in self._score(texts, psis, "Scoring") for one in self._read(chunk, psis)
        ]

    def _score(self, texts: Sequence[str], psis: list[float], label: str) -> Iterator[list[Scored]]:
        for words in self.embedder(texts, self._select, label):
            scores = self._word_scores(texts, words, psis).numpy()
            ends = np.cumsum([len(spans) for spans in words.spans])
            yield list(zip(words.spans, np.split(scores, ends[:-1]), strict=True))

    def _read(self, scored: list[Scored], psis: list[float]) -> list[Prediction]:
        aggregates = {name: aggregate(name, [one for _, one in scored]) for name in self.rules}
        single = self.task.kind == "binary"

        def apply(rules: list[Rule]) -> list[Prediction]:
            columns = [
                aggregates[rule.aggregation][:, psis.index(rule.psi), label]
                for label, rule in enumerate(rules)
            ]
            values = np.stack(columns, axis=1)
            return yes_no_predictions(values < [rule.pi for rule in rules], 0.0 - values, single)

        others = {name: apply(rules) for name, rules in self.rules.items() if len(self.rules) > 1}
        levels = [psis.index(rule.psi) for rule in self.chosen]
        predictions = []
        for row, (one, (spans, scores)) in enumerate(zip(apply(self.chosen), scored, strict=True)):
            leans = 0.0 - scores[:, levels, range(len(levels))].astype(float).round(4)
            pairs = zip(spans, (leans[:, 0] if single else leans).tolist(), strict=True)
            words = [Word(*span, lean) for span, lean in pairs]
            also = {name: answers[row] for name, answers in others.items()}
            predictions.append(Prediction(one.predicted, one.score, also, words))
        return predictions

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        if self.task.kind == "binary":
            return Explanation(prediction.words)
        return Explanation([word._replace(lean=word.lean[label]) for word in prediction.words])

    def _details(self) -> dict[str, Any]:
        return {
            "hardware": str(self.embedder.hardware),
            "indexed_words": len(self.index.vectors),
            "embedded_texts": self.embedder.states.computed,
            "chosen": [rule._asdict() for rule in self.chosen],
            "rules": {name: [rule._asdict() for rule in own] for name, own in self.rules.items()},
            "surface": self.surface,
        }

    def _save(self, folder: Path) -> dict[str, Any]:
        self.embedder.encoder.save(folder / "encoder")
        save_file(vars(self.index), folder / "index.safetensors")
        return {"bf16": self.embedder.hardware.bf16, "rules": self.rules, "chosen": self.chosen}

    @classmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        encoder, hardware = (
            Encoder.load_saved(folder / "encoder"),
            Hardware.for_saved(state["bf16"]),
        )
        model = cls(task, WordEmbedder(encoder, hardware, cache=None))
        model.index = Index(**load_file(folder / "index.safetensors"))
        model.rules = {name: [Rule(*one) for one in own] for name, own in state["rules"].items()}
        model.chosen = [Rule(*one) for one in state["chosen"]]
        return model


def _gold(task: Task, views: Views) -> np.ndarray:
    gold = task.gold(views)
    return np.array(gold, dtype=np.float32).reshape(len(gold), -1)

"""The configuration as typed values. The defaults live in conf/."""

from dataclasses import asdict, dataclass, field
from typing import Any

METRICS = {  # for each kind of head; the first is the default
    "binary": ("macro_f1", "f1"),
    "multilabel": ("macro_f1",),
    "multiclass": ("macro_f1", "micro_f1"),
    "soft": ("cross_entropy",),
}
VOTE_KINDS = ("votes", "annotators")
AGGREGATIONS = ("sum", "mean", "median", "minimum")


@dataclass
class HeadSettings:
    column: str = ""
    kind: str = "multiclass"
    view: str = "paragraph"
    weight: float | None = None
    metric: str | None = None

    @property
    def headline(self) -> str:
        return self.metric or METRICS.get(self.kind, ("",))[0]


@dataclass
class StageSettings:
    task: str
    aux: list[str] = field(default_factory=list)


@dataclass
class Columns:
    id: str | None = None
    text: str | None = None
    annotator: str | None = None
    label: str | None = None
    split: str | None = None
    votes: list[str] | None = None


@dataclass
class DataSettings:
    name: str
    path: str | None = None
    language: str = "auto"
    all_turns: bool = False
    question: str | None = None
    columns: Columns = field(default_factory=Columns)


@dataclass
class EncoderSettings:
    name: str | None
    defaults: dict[str, str]
    frozen_layers: int | None
    frozen_share: float
    train_embeddings: bool
    max_length: int
    pooling: str
    dropout: float
    attention_dropout: float
    head_dropout: float

    def layers_to_freeze(self, depth: int) -> int:
        if self.frozen_layers is not None:
            return self.frozen_layers
        return min(int(depth * self.frozen_share), depth - 1)


@dataclass
class TrainingSettings:
    epochs: int
    min_steps: int
    frozen_epochs: int
    batch_size: int
    batch_tokens: int | None
    negatives: int | None
    class_weights: list[str]
    encoder_lr: float
    head_lr: float
    beta2: float
    weight_decay: float
    clip: float
    warmup: float
    final_lr_share: float
    calibrate: bool


@dataclass
class ScorerSettings:
    words: str
    aggregation: str | None
    psi: float | None
    pi: float | None


@dataclass
class LlmSettings:
    epochs: int
    lr: float
    rank: int
    batch_tokens: int
    max_length: int


@dataclass(frozen=True)
class Stage:
    """One round of training: the main head, and the λ of each auxiliary head."""

    main: str
    aux: dict[str, float]

    @property
    def weights(self) -> dict[str, float]:
        return {self.main: 1.0, **self.aux}


@dataclass
class Settings:
    task: str
    model: str
    recipe: str
    aux: list[str]
    aux_weight: float
    learn_from: str | None
    mode: str
    stages: list[StageSettings]
    folds: int
    seed: int
    out: str
    rerun: bool
    logger: str
    data: DataSettings
    encoder: EncoderSettings
    training: TrainingSettings
    scorer: ScorerSettings
    llm: LlmSettings
    trainer: dict[str, Any]
    heads: dict[str, HeadSettings]

    def plan(self) -> list[Stage]:
        """The stages to train. A head at λ = 0 is left out, since it would teach nothing."""
        if self.mode == "joint":
            return [self._stage(self.learn_from or self.task, self.aux)]
        *earlier, last = self.stages
        stages = [self._stage(stage.task, stage.aux) for stage in earlier]
        return [*stages, self._stage(last.task, self.aux or last.aux)]

    def _stage(self, main: str, aux: list[str]) -> Stage:
        own = {name: self.heads[name].weight for name in sorted(set(aux) - {main})}
        weights = {name: self.aux_weight if w is None else w for name, w in own.items()}
        return Stage(main, {name: weight for name, weight in weights.items() if weight})

    def heads_in_use(self, reads: tuple[str, ...]) -> list[str]:
        planned = [name for stage in self.plan() for name in stage.weights]
        return list(dict.fromkeys([self.task, *(planned if "stages" in reads else [])]))

    def effective(self, reads: tuple[str, ...]) -> dict[str, Any]:
        """What decides the result of a model that `reads` these sections, and nothing else."""
        encoder = asdict(self.encoder)
        del encoder["defaults"], encoder["name"]
        del encoder["frozen_layers" if self.encoder.frozen_layers is None else "frozen_share"]
        sections = {
            "seed": self.seed,
            "stages": [asdict(stage) for stage in self.plan()],
            "encoder.name": self.encoder.name,
            "encoder": encoder,
            "training": asdict(self.training),
            "trainer": self.trainer,
            "trainer.precision": self.trainer["precision"],
            "scorer": asdict(self.scorer),
            "llm": asdict(self.llm),
        }
        heads = {name: asdict(self.heads[name]) for name in self.heads_in_use(reads)}
        for head in heads.values():
            del head["weight"]
        return {
            "task": self.task,
            "model": self.model,
            "folds": self.folds,
            "heads": heads,
            **{name: sections[name] for name in reads},
        }

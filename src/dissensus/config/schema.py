"""The configuration as typed values, with their ranges and choices. The defaults live in conf/."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from dissensus.config.data import DataSettings
from dissensus.config.section import Section
from dissensus.errors import DissensusError, unknown

# Keys whose values are paths or names. The command line takes them as they are typed.
FREE_TEXT = re.compile(r"name|out|encoder\.name|heads\.[^.]+\.column")

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, le=0.9)]
Weight = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Aggregation = Literal["sum", "mean", "median", "minimum"]


class Tie(Section):
    """What an auxiliary head becomes beside one main head, with `gate` pooling."""

    to: str
    module: str
    kind: str
    column: str


class HeadSettings(Section):
    column: str = ""
    kind: str = "multiclass"
    view: str = "paragraph"
    weight: Weight | None = None
    metric: str | None = None
    module: str | None = None  # a registered head, in place of the kind's own
    loss: str | None = None  # a registered loss, in place of the head's own
    title: str = ""  # what pages call a yes, if not the head's name
    any_label: str | None = None  # a yes/no column that this head answers: yes with any label
    tied: Tie | None = None


class StageSettings(Section):
    task: str
    aux: Names = Field(default_factory=list)


class EncoderSettings(Section):
    name: str | None
    defaults: dict[str, str]
    default_layers: Count | None = None
    layers: Count | None = None
    frozen_layers: Annotated[int, Field(ge=0)] | None
    frozen_share: Share
    int8: bool = False
    train_embeddings: bool
    max_length: Annotated[int, Field(ge=4)]
    pooling: Literal["gate", "mean", "first"]
    dropout: Rate
    attention_dropout: Rate
    head_dropout: Rate

    def layers_to_freeze(self, depth: int) -> int:
        if self.frozen_layers is not None:
            return self.frozen_layers
        return min(int(depth * self.frozen_share), depth - 1)


class TrainingSettings(Section):
    epochs: Count
    min_steps: int
    patience: Count | None = None
    frozen_epochs: int
    batch_size: Count
    batch_tokens: Count | None
    token_share: Annotated[float, Field(ge=0.05, le=1)] = 1.0  # users' own recipes may lack it
    negatives: Count | None
    class_weights: Names
    encoder_lr: Share
    head_lr: Share
    beta2: Annotated[float, Field(ge=0, le=0.99999)]
    weight_decay: Share
    clip: Weight
    warmup: Share
    final_lr_share: Share
    calibrate: bool


class ScorerSettings(Section):
    words: Literal["all", "pos"]
    aggregation: Aggregation | None
    psi: Annotated[float, Field(ge=0.01, le=1)] | None
    pi: Annotated[float, Field(ge=-1e6, le=1e6)] | None
    exact_words: Annotated[int, Field(ge=0)]


class ProbeEncoders(Section):
    encoders: Names | None  # `encoder.name` replaces them


class LlmSettings(Section):
    epochs: Count
    lr: Share
    rank: Annotated[int, Field(ge=1, le=1024)]
    batch_tokens: Count
    max_length: Count


class TrainerSettings(Section):
    """Any other key is an argument of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    max_epochs: Count | None = None
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    devices: int | list[int] | str = 1
    strategy: str = "auto"
    precision: str = "auto"
    accumulate_grad_batches: Count = 1
    enable_progress_bar: bool = True
    log_every_n_steps: Count = 50  # reading a loss makes a GPU wait, so it is done seldom

    @property
    def others(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @field_validator("precision")
    @classmethod
    def _one_spelling(cls, precision: str) -> str:
        precision = {"32": "32-true", "bf16": "bf16-mixed"}.get(precision, precision)
        if precision not in ("auto", "32-true", "bf16-mixed", "16-mixed"):
            raise DissensusError(
                f"trainer.precision={precision} is not supported. "
                "Use auto, 32, bf16-mixed or, on a GPU, 16-mixed."
            )
        return precision

    @model_validator(mode="after")
    def _one_machine(self) -> Self:
        known = self.strategy == "auto" or self.strategy.startswith("ddp")
        if not known or self.others.get("num_nodes", 1) != 1:
            raise DissensusError(
                "A run uses one machine, with trainer.strategy=auto or trainer.strategy=ddp. "
                "To use many machines, sweep with -m hydra/launcher=submitit_slurm."
            )
        return self


class Stage(Section):
    """One round of training: the main head, and the λ of each auxiliary head."""

    main: str
    aux: dict[str, float]

    @property
    def weights(self) -> dict[str, float]:
        return {self.main: 1.0, **self.aux}


class Settings(Section):
    task: str
    model: str
    recipe: str
    aux: Names
    aux_weight: Weight
    tie_heads: bool
    weighting: str
    learn_from: str | None
    mode: Literal["joint", "sequential"]
    stages: list[StageSettings]
    folds: Annotated[int, Field(ge=0, le=100)]
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)]
    name: str | None
    out: str
    rerun: bool
    logger: Literal["csv", "wandb"]
    data: DataSettings
    encoder: EncoderSettings
    training: TrainingSettings
    scorer: ScorerSettings
    probe: ProbeEncoders
    llm: LlmSettings
    trainer: TrainerSettings
    heads: dict[str, HeadSettings]
    options: dict[str, Any] = Field(default_factory=dict)  # of a model that the user registers

    def plan(self) -> list[Stage]:
        """The stages to train. A head at λ = 0 is left out, since it would teach nothing."""
        if self.mode == "joint":
            return [self._stage(self.learn_from or self.task, self.aux)]
        *earlier, last = self.stages
        stages = [self._stage(stage.task, stage.aux) for stage in earlier]
        return [*stages, self._stage(last.task, self.aux or last.aux)]

    def tied_heads(self) -> dict[str, HeadSettings]:
        """The heads that take their tied form, in that form. Each serves only the head it names."""
        plan, tied = self.plan(), {}
        for name, head in self.heads.items():
            mains = {stage.main for stage in plan if name in stage.weights}
            is_plain = name != self.task and head.kind not in self.training.class_weights
            if head.tied and mains == {head.tied.to} and is_plain:
                keys = head.tied.model_dump(exclude={"to"})
                tied[name] = HeadSettings(**keys, weight=head.weight)
        return tied if self.tie_heads and self.encoder.pooling == "gate" else {}

    def _stage(self, main: str, aux: list[str]) -> Stage:
        weights = {}
        for name in sorted(set(aux) - {main}):
            weight = self.heads[name].weight
            weights[name] = self.aux_weight if weight is None else weight
        return Stage(main=main, aux={name: weight for name, weight in weights.items() if weight})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.folds == 1:
            raise DissensusError("folds must be 0, for the corpus's own split, or at least 2.")
        if self.mode == "sequential" and not self.stages:
            raise DissensusError("mode=sequential needs at least one entry in stages.")
        return self

    @model_validator(mode="after")
    def _heads_exist(self) -> Self:
        defined = [name for name, head in self.heads.items() if head.column]
        for name in self.heads.keys() - defined:
            raise DissensusError(
                f"{unknown('head', name, defined)} A new head needs heads.{name}.column."
            )
        if self.task not in defined:
            raise unknown("task", self.task, defined)
        staged = [name for stage in self.stages for name in (stage.task, *stage.aux)]
        for used in (*self.aux, *staged, self.learn_from):
            if used is not None and used not in defined:
                raise DissensusError(
                    f"{unknown('head', used, defined)} "
                    f"To make a head of a column, add heads.{used}.column={used}."
                )
        return self

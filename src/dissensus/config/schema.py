"""The configuration as typed values, with their ranges and choices.

The defaults live in conf/. Each key's comment is its entry in docs/reference/keys.md.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from dissensus.config.data import DataSettings
from dissensus.config.section import Section
from dissensus.errors import DissensusError, unknown

# Keys whose values are paths or names. The command line takes them as they are typed.
FREE_TEXT = re.compile(r"name|out|encoder\.name|heads\.[^.]+\.column")
UNCERTAINTY = ("multiclass", "uncertainty")  # the paper's head, whose classes are ordered levels

Count = Annotated[int, Field(ge=1)]
Width = Annotated[int, Field(ge=1, le=8192)]
Auto = Literal["auto"]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, le=0.9)]
Weight = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Aggregation = Literal["sum", "mean", "median", "minimum"]


class HeadSettings(Section):
    column: str = ""  # the view's column that holds the labels
    kind: str = "multiclass"  # the kind of label, such as `binary`, `ordinal` or `regression`
    view: str = "paragraph"  # the texts: `paragraph` (whole items), `span`, or one of `views`
    weight: Weight | None = None  # the head's own λ, in place of `aux_weight`
    metric: str | None = None  # the headline metric, in place of the kind's default
    module: str | None = None  # a registered head, in place of the kind's default
    loss: str | None = None  # `kl`, `js`, `mse`, `focal` or a registered loss
    title: str = ""  # what pages call the positive class, if not the head's name
    any_label: str | None = None  # a yes/no column that this head answers: yes if it has any label
    tied_to: str | None = None  # a binary head, on whose score an ordinal head becomes thresholds
    gate_weight: Weight = 0.0  # the weight, within its loss, of teaching the gates where spans lie

    @model_validator(mode="before")
    @classmethod
    def _self_supervised_reads_the_text(cls, keys: Any) -> Any:
        is_unlabelled = isinstance(keys, dict) and keys.get("kind") == "self_supervised"
        return {"column": "text", **keys} if is_unlabelled else keys


class StageSettings(Section):
    task: str
    aux: Names = Field(default_factory=list)


class EncoderSettings(Section):
    name: str | None  # a Hub NAME or NAME@REVISION, a model's folder, or a finished run
    defaults: dict[str, str]  # the recipe's encoder, by corpus and then by language
    layers: Count | None  # keep only this many of the lowest layers
    frozen_layers: Annotated[int, Field(ge=0)] | None  # how many of the lowest layers are frozen
    frozen_share: Share  # the same, as a share of the layers
    # freeze the whole encoder, and cache the mean of these layers; `auto` is 12 to 20 of 24, by 2
    mix_layers: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)] | Auto | None
    projection: Width | None  # the width of the trainable layer on `mix_layers`; null is 256
    lora_rank: Width | None  # train LoRA adapters of this rank, in place of the unfrozen layers
    int8: bool | None  # run the frozen layers in int8 on a CPU; null does so where it is faster
    train_embeddings: bool  # applies only if no layer is frozen
    max_length: Annotated[int, Field(ge=4)]  # in tokens; a run counts the texts that it truncates
    # `gate` is attention pooling, `classifier` the family's own head, and `auto` the mean
    pooling: Literal["auto", "gate", "mean", "first", "last", "classifier"]
    gates: Width  # for `gate` pooling; it is raised if the spans have more labels
    dropout: Rate  # after each trainable sublayer, or before the projection
    attention_dropout: Rate  # on the attention weights
    head_dropout: Rate  # on the pooled text

    def layers_to_freeze(self, depth: int) -> int:
        if self.frozen_layers is not None:
            return self.frozen_layers
        return min(int(depth * self.frozen_share), depth - 1)


def needs_trainable_layers(key: str) -> DissensusError:
    return DissensusError(
        f"{key} needs trainable encoder layers, and encoder.mix_layers freezes them all, as in the "
        "recipes base, large and best. Use recipe=full or recipe=fast, without encoder.mix_layers."
    )


class Stage(Section):
    """One stage of training: the main head, and the λ of each auxiliary head."""

    main: str
    aux: dict[str, float]

    @property
    def weights(self) -> dict[str, float]:
        return {self.main: 1.0, **self.aux}


class Epochs(Section):
    single_task: Count
    multi_task: Count


class TrainingSettings(Section):
    epochs: Count | Epochs  # or `{single_task: N, multi_task: M}`
    keep_best: bool  # keep the epoch that validates best, not the last; `patience` implies it
    min_steps: Annotated[int, Field(ge=0)]  # a small corpus gets up to 15 epochs to reach this
    patience: Count | None  # early stopping: the validations to wait for a better score
    frozen_epochs: Annotated[int, Field(ge=0)]  # the first epochs, which train only the heads
    batch_size: Count  # texts of the main head's view in a step
    batch_tokens: Count | None  # the most tokens that those texts may have
    negatives: Count | None  # negatives for each positive, resampled each epoch; null uses all
    class_weights: Names  # the kinds of head that are weighted by N / (classes × count)
    encoder_lr: Share  # the peak learning rate of the encoder, its LoRA adapters or its projection
    head_lr: Share  # the peak learning rate of the heads and the gates
    layer_decay: Annotated[float, Field(gt=0, le=1)]  # each layer's rate, relative to the one above
    beta2: Annotated[float, Field(ge=0, le=0.99999)]  # AdamW's
    weight_decay: Share  # AdamW's; biases and norms have none
    clip: Weight  # the largest norm of a step's gradient; 0 is no limit
    warmup: Share  # the share of the steps in which the learning rate rises
    final_lr_share: Share  # the share of the peak rate to which it then falls
    calibrate: bool  # if false, scores stay raw, and the threshold is 0.5

    def epochs_of(self, stage: Stage) -> int:
        if isinstance(self.epochs, int):
            return self.epochs
        return self.epochs.multi_task if stage.aux else self.epochs.single_task


class MemberSettings(Section):
    encoder: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, Any] = Field(default_factory=dict)


class ScorerSettings(Section):
    words: Literal["all", "pos"]  # the constituents; `pos` is the paper's, and needs spaCy
    aggregation: Aggregation | None  # of the words' scores; null chooses on validation
    psi: Annotated[float, Field(ge=0.01, le=1)] | None  # ψ, the least cosine of a neighbour
    pi: Annotated[float, Field(ge=-1e6, le=1e6)] | None  # π, which decides; it needs `aggregation`
    exact_words: Annotated[int, Field(ge=0)]  # a larger index is searched by cells


class ProbeEncoders(Section):
    # the frozen models, unless `encoder.name` is given; `[]` is n-grams alone
    encoders: Names | None


class LlmSettings(Section):
    epochs: Count  # of LoRA, on every linear layer
    lr: Share  # its learning rate
    rank: Annotated[int, Field(ge=1, le=1024)]  # its rank
    batch_tokens: Count  # in a step
    max_length: Count  # the tokens that are kept of a text


class TrainerSettings(Section):
    """Any other key is an argument of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    max_epochs: Count | None = None  # in place of `training.epochs` and `min_steps`
    # `auto` takes a GPU that works
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    devices: int | list[int] | Auto = 1  # how many, or which GPUs; more than one trains with DDP
    strategy: Literal["auto", "ddp", "ddp_spawn"] = "auto"  # each spawns a process for a device
    callbacks: list[dict[str, Any]] = Field(default_factory=list)  # Hydra `_target_` entries
    # `32`, `bf16-mixed` or `16-mixed`; `auto` is bf16 if native, or else float16 with CUDA
    precision: str = "auto"
    # the most tokens on the device at once; it saves memory, and is no part of a run's identity
    pass_tokens: Count | None = None
    accumulate_grad_batches: Count = 1  # steps that make one update
    enable_progress_bar: bool = True  # false hides it
    log_every_n_steps: Count = 50  # for history.csv; reading a loss makes a GPU wait

    @property
    def others(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def has_one_device(self) -> bool:
        return self.devices == 1 or (isinstance(self.devices, list) and len(self.devices) == 1)

    @field_validator("callbacks", mode="before")
    @classmethod
    def _are_targets(cls, entries: Any) -> Any:
        is_list = isinstance(entries, list)
        if not (is_list and all(isinstance(e, dict) and "_target_" in e for e in entries)):
            raise DissensusError(
                "trainer.callbacks is a list such as [{_target_:MODULE.CLASS,ARGUMENT:VALUE}]. "
                "In Python, pass callback objects as dissensus.train(callbacks=[...])."
            )
        return entries

    @field_validator("devices", mode="before")
    @classmethod
    def _as_lightning_reads(cls, devices: Any) -> Any:
        if devices == [] or (isinstance(devices, list) and "-" in str(devices)):
            raise DissensusError(
                "trainer.devices lists GPUs by their numbers, such as [0] or [1,2]."
            )
        if isinstance(devices, str) and re.fullmatch(r"(\d+, *)+\d*", devices):
            return list(map(int, re.findall(r"\d+", devices)))
        return devices

    @field_validator("precision")
    @classmethod
    def _one_spelling(cls, precision: str) -> str:
        precision = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}.get(
            precision, precision
        )
        if precision not in ("auto", "32-true", "bf16-mixed", "16-mixed"):
            raise DissensusError(
                f"trainer.precision={precision} is not supported. "
                "Use auto, 32, bf16-mixed or 16-mixed."
            )
        return precision


class Settings(Section):
    task: str  # the head whose labels are predicted and scored
    model: str  # `blend` for `disagreement`, `probe` on LeWiDi 2025, and otherwise `multitask`
    recipe: str  # the corpus's own for `multitask` with no encoder named, and otherwise `fast`
    aux: Names  # the auxiliary heads; order and repeats do not matter
    aux_weight: Weight  # λ, the weight of each auxiliary head's loss
    tie_heads: bool  # false ignores every head's `tied_to` and `gate_weight`, as the paper does
    weighting: str  # `fixed`, or `uncertainty` for weights that start at λ and are learnt
    learn_from: str | None  # a head that answers the task in its place: `votes` or `annotators`
    mode: Literal["joint", "sequential"]  # `sequential` trains `stages` in order
    stages: list[StageSettings]  # a non-empty `aux` replaces the last one's
    # for `model=committee`: the `encoder` and `training` keys that each member changes
    members: list[MemberSettings]
    folds: Annotated[int, Field(ge=0, le=100)]  # 0 is the corpus's own split
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)]  # of training; it never changes the splits
    name: str | None  # what reports call the run; no part of its identity
    published: float | None  # a published figure, which reports print beside the result
    out: str  # the folder that receives run folders
    rerun: bool  # train a finished run again
    logger: Literal["csv", "wandb"]  # `wandb` logs to Weights & Biases as well
    data: DataSettings
    # other files, by name, each with the keys of `data`; `heads.HEAD.view=NAME` reads one
    views: dict[str, DataSettings] = Field(default_factory=dict)
    encoder: EncoderSettings
    training: TrainingSettings
    scorer: ScorerSettings
    probe: ProbeEncoders
    llm: LlmSettings
    trainer: TrainerSettings
    heads: dict[str, HeadSettings]
    options: dict[str, Any] = Field(default_factory=dict)  # the settings of a model of your own

    def plan(self) -> list[Stage]:
        """Return the stages to train. A head with λ = 0 is left out, since it has no effect."""
        if self.mode == "joint":
            return [self._stage(self.learn_from or self.task, self.aux)]
        *earlier, last = self.stages
        stages = [self._stage(stage.task, stage.aux) for stage in earlier]
        return [*stages, self._stage(last.task, self.aux or last.aux)]

    def views_in_use(self) -> dict[str, DataSettings]:
        read = {self.heads[name].view for stage in self.plan() for name in stage.weights}
        return {name: data for name, data in self.views.items() if name in read}

    def heads_in_effect(self) -> dict[str, HeadSettings]:
        """Return the heads, with `tied_to` and `gate_weight` cleared wherever they do not apply."""
        plan, heads = self.plan(), {}
        for name, head in self.heads.items():
            stages = [stage for stage in plan if name in stage.weights]
            is_auxiliary = stages and name != self.task and all(name in s.aux for s in stages)
            may_tie = bool(self.tie_heads and is_auxiliary)
            is_tied = may_tie and all(self._can_tie(head, stage) for stage in stages)
            update: dict[str, Any] = {"module": "thresholds"} if is_tied else {"tied_to": None}
            if not (may_tie and head.view == "span"):
                update["gate_weight"] = 0.0
            heads[name] = head.model_copy(update=update)
        return heads

    def _can_tie(self, head: HeadSettings, stage: Stage) -> bool:
        """Return whether a head of levels can be thresholds on the stage's first binary head."""
        binary = next((name for name in stage.weights if self.heads[name].kind == "binary"), "")
        is_ordered = head.kind == "ordinal" or (head.kind, head.column) == UNCERTAINTY
        has_levels = is_ordered and head.module in (None, "thresholds")
        return has_levels and head.tied_to == binary and self.heads[binary].view == head.view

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
        for used in (
            *self.aux,
            *staged,
            self.learn_from,
            *(h.tied_to for h in self.heads.values()),
        ):
            if used is not None and used not in defined:
                raise DissensusError(
                    f"{unknown('head', used, defined)} "
                    f"To make a head of a column, add heads.{used}.column={used}."
                )
        return self

    @model_validator(mode="after")
    def _views_have_heads(self) -> Self:
        for name, data in self.views.items():
            if name in ("paragraph", "span"):
                raise DissensusError(f"{name} is a view of the main corpus. Rename views.{name}.")
            if data.name == "votes" and data.path is None:
                raise DissensusError(f"The view {name} has no file. Add views.{name}.path=FILE.")
            if all(head.view != name for head in self.heads.values()):
                raise DissensusError(
                    f"No head reads the view {name}. Add heads.{name}.view={name} "
                    f"heads.{name}.column=hard_label 'aux=[{name}]'."
                )
        if (view := self.heads[self.task].view) in self.views:
            raise DissensusError(
                f"The task is scored on the main corpus, and {self.task} reads the view {view}. "
                "List it in aux, or as an earlier stage."
            )
        return self

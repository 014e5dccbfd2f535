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
    column: str = ""  # of the view, which holds its labels
    kind: str = "multiclass"  # of label, such as `binary`, `ordinal`, `multilabel` or `soft`
    view: str = "paragraph"  # its texts: `paragraph` (whole items), `span`, or one of `views`
    weight: Weight | None = None  # its own λ, in place of `aux_weight`
    metric: str | None = None  # its headline, in place of the kind's own
    module: str | None = None  # a registered head, in place of the kind's own
    loss: str | None = None  # `kl`, `js`, `mse`, `focal` or a registered one, in place of its own
    title: str = ""  # what pages call a yes, if not the head's name
    any_label: str | None = None  # a yes/no column that this head answers: yes with any label
    tied: Tie | None = None  # its form beside one main head; setting any key but `weight` unties it


class StageSettings(Section):
    task: str
    aux: Names = Field(default_factory=list)


class EncoderSettings(Section):
    name: str | None  # a folder, or a Hub NAME or NAME@REVISION; for `llm`, an instruction model
    defaults: dict[str, str]  # the recipe's encoder, by corpus and then by language
    default_layers: Count | None  # how many of that encoder's lowest layers are kept
    layers: Count | None  # keep only this many of the lowest; a named encoder keeps all
    frozen_layers: Annotated[int, Field(ge=0)] | None  # how many do not learn; one always does
    frozen_share: Share  # the same as a share of the kept layers
    int8: bool | None  # a CPU runs the frozen layers in int8; null is wherever that is quicker
    train_embeddings: bool  # only where no layer is frozen
    max_length: Annotated[int, Field(ge=4)]  # in tokens; a run counts the texts that it cuts
    # from the tokens' states to the text's; for a causal encoder, `auto` and `first` are `last`
    pooling: Literal["auto", "gate", "mean", "first", "last"]
    dropout: Rate  # after each sublayer that learns
    attention_dropout: Rate  # on the attention weights
    head_dropout: Rate  # on the pooled text

    def layers_to_freeze(self, depth: int) -> int:
        if self.frozen_layers is not None:
            return self.frozen_layers
        return min(int(depth * self.frozen_share), depth - 1)


class TrainingSettings(Section):
    epochs: Count  # the best on validation is kept
    min_steps: int  # a small corpus gets more epochs to reach this, up to 15
    patience: Count | None  # stop after this many epochs that validate no better
    frozen_epochs: int  # first epochs that train only the heads
    batch_size: Count  # texts of the main head's view in a step
    batch_tokens: Count | None  # and the most tokens that they may have
    # of a text's tokens, drawn at each step, that pass from the frozen layers to those that learn
    token_share: Annotated[float, Field(ge=0.05, le=1)]
    negatives: Count | None  # for each positive in an epoch, taking turns; null is all
    hard_negatives: bool  # where the epochs cannot hold all, TF-IDF picks the less obvious
    class_weights: Names  # the kinds of head that are weighted by N / (classes × count)
    encoder_lr: Share  # AdamW's peak learning rate
    head_lr: Share  # the same for the heads and the gates
    beta2: Annotated[float, Field(ge=0, le=0.99999)]  # AdamW's
    weight_decay: Share  # AdamW's
    clip: Weight  # the largest norm of a step's gradient; 0 is no limit
    warmup: Share  # the share of the steps in which the rate rises
    final_lr_share: Share  # of the peak, to which it then falls
    calibrate: bool  # otherwise scores stay raw, and 0.5 decides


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
    devices: int | list[int] | str = 1  # how many, or which GPUs; more than one trains with DDP
    strategy: str = "auto"  # `auto` or `ddp`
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

    @field_validator("devices")
    @classmethod
    def _as_lightning_reads(cls, devices: int | list[int] | str) -> int | list[int] | str:
        if devices == [] or (isinstance(devices, list) and min(devices) < 0):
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
    task: str  # the head whose labels are predicted and scored
    model: str  # `blend` for `disagreement`, `probe` on LeWiDi 2025, and otherwise `multitask`
    recipe: str  # for `multitask` with no encoder named, the corpus's; else `fast`
    aux: Names  # the auxiliary heads; order and repeats do not matter
    aux_weight: Weight  # λ, the weight of each auxiliary head's loss
    tie_heads: bool  # false keeps `uncertainty` and `span` as the published linear heads
    weighting: str  # `fixed`, or `uncertainty` for weights that start at λ and are learnt
    learn_from: str | None  # a head that answers the task in its place: `votes` or `annotators`
    mode: Literal["joint", "sequential"]  # `sequential` trains `stages` in order
    stages: list[StageSettings]  # a non-empty `aux` replaces the last one's
    folds: Annotated[int, Field(ge=0, le=100)]  # 0 is the corpus's own split
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)]  # of training; it never changes the splits
    name: str | None  # what reports call the run; no part of its identity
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
        """The stages to train. A head at λ = 0 is left out, since it would teach nothing."""
        if self.mode == "joint":
            return [self._stage(self.learn_from or self.task, self.aux)]
        *earlier, last = self.stages
        stages = [self._stage(stage.task, stage.aux) for stage in earlier]
        return [*stages, self._stage(last.task, self.aux or last.aux)]

    def views_in_use(self) -> dict[str, DataSettings]:
        read = {self.heads[name].view for stage in self.plan() for name in stage.weights}
        return {name: data for name, data in self.views.items() if name in read}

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

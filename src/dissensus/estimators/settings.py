"""The settings that each model reads. They also make up the identity of its runs."""

from typing import Any, ClassVar, Self

from dissensus.config.schema import (
    EncoderSettings,
    HeadSettings,
    LlmSettings,
    MemberSettings,
    ScorerSettings,
    Settings,
    Stage,
    TrainerSettings,
    TrainingSettings,
    needs_trainable_layers,
)
from dissensus.config.section import Section
from dissensus.config.trees import merge, validated
from dissensus.errors import DissensusError
from dissensus.tasks.labels.yes_no import YesNo
from dissensus.tasks.registry import KINDS

# Arguments of Lightning's Trainer that do not change what a model learns.
COSMETIC = {
    *("accelerator", "strategy", "num_nodes", "enable_progress_bar", "log_every_n_steps"),
    *("logger", "enable_model_summary", "enable_checkpointing", "num_sanity_val_steps"),
    *("profiler", "detect_anomaly", "pass_tokens"),
}
MEMBERS_APART = 10_007  # between the seeds of a committee's members


class ModelSettings(Section):
    """A subclass declares the `options.*` keys of your own model, and `seed` if it has one."""

    has_heads: ClassVar[bool] = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not cls.model_fields:
            return cls()
        seed = {"seed": settings.seed} if "seed" in cls.model_fields else {}
        return validated(cls, {**settings.options, **seed}, prefix="options.")

    @classmethod
    def needs_default_encoder(cls, settings: Settings) -> bool:
        """Return whether the recipe's encoder is used if `encoder.name` is not given."""
        return True

    def effective(self) -> dict[str, Any]:
        """Return the settings that affect the result, and no others."""
        options = self.model_dump(mode="json")
        seed = {"seed": options.pop("seed")} if "seed" in options else {}
        return {**seed, "options": options} if options else seed

    def plan(self) -> list[Stage]:
        """Return the stages to train. A model without heads has none."""
        return []


class BuiltInSettings(ModelSettings):
    """Settings whose fields copy the keys and sections that have the same names."""

    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        return cls(**{name: own for name, own in settings if name in cls.model_fields} | derived)


class NeuralSettings(BuiltInSettings):
    has_heads = True

    seed: int
    stages: list[Stage]
    heads: dict[str, HeadSettings]  # those of the stages
    weighting: str
    encoder: EncoderSettings
    training: TrainingSettings
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        stages = settings.plan()
        heads = {name: settings.heads[name] for stage in stages for name in stage.weights}
        weighting = settings.weighting if any(stage.aux for stage in stages) else "fixed"
        own = super().of(settings, stages=stages, heads=heads, weighting=weighting)
        own._check_frozen_encoder()
        return own

    def _check_frozen_encoder(self) -> None:
        """Refuse whatever needs trainable layers if `encoder.mix_layers` freezes them all."""
        encoder = self.encoder
        if encoder.mix_layers is None:
            if encoder.projection:
                raise DissensusError(
                    "encoder.projection needs a frozen encoder. Add encoder.mix_layers=auto."
                )
            return
        unlabelled = (name for name, head in self.heads.items() if head.kind == "self_supervised")
        conflicts = {
            **{f"The {name} head": True for name in unlabelled},
            "encoder.lora_rank": encoder.lora_rank,
            "encoder.frozen_layers": encoder.frozen_layers is not None,
            "encoder.pooling=classifier": encoder.pooling == "classifier",
            "encoder.train_embeddings": encoder.train_embeddings,
            "encoder.attention_dropout": encoder.attention_dropout,
            "training.layer_decay": self.training.layer_decay < 1,
        }
        for key in (key for key, is_set in conflicts.items() if is_set):
            raise needs_trainable_layers(key)

    def plan(self) -> list[Stage]:
        return self.stages

    def effective(self) -> dict[str, Any]:
        encoder = self.encoder.model_dump(exclude={"name", "defaults"})
        if self.encoder.frozen_layers is None:
            del encoder["frozen_layers"]
        if self.encoder.frozen_layers is not None or self.encoder.mix_layers:
            del encoder["frozen_share"]
        if self.encoder.frozen_layers or self.encoder.lora_rank:
            del encoder["train_embeddings"]
        if self.encoder.pooling != "gate":
            del encoder["gates"]
        training = self.training.model_dump()
        kinds = sorted({head.kind for head in self.heads.values()})
        training["class_weights"] = {kind: kind in self.training.class_weights for kind in kinds}
        if not self.training.patience:
            del training["patience"]
        if self.trainer.max_epochs:
            del training["epochs"], training["min_steps"]
        if not any(_may_have_negatives(self.heads[stage.main]) for stage in self.stages):
            del training["negatives"]
        devices = self.trainer.devices  # their number affects the result, but not which they are
        count = len(devices) if isinstance(devices, list) else devices
        return {
            "seed": self.seed,
            "stages": [stage.model_dump() for stage in self.stages],
            **({"weighting": self.weighting} if any(stage.aux for stage in self.stages) else {}),
            "encoder.name": self.encoder.name,
            "encoder": encoder,
            "training": training,
            "trainer": self.trainer.model_dump(exclude=COSMETIC) | {"devices": count},
        }


class CommitteeSettings(NeuralSettings):
    members: list[MemberSettings]

    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        own = super().of(settings)
        if len(own.each_member()) < 2:
            raise DissensusError("model=committee needs two members or more. Try recipe=best.")
        return own

    def each_member(self) -> list[NeuralSettings]:
        """Return each member's settings. The members of different seeds share no seed."""
        shared, each = self.model_dump(exclude={"members"}), []
        for number, member in enumerate(self.members):
            keys = merge(shared, member.model_dump()) | {"seed": self.seed + number * MEMBERS_APART}
            each.append(validated(NeuralSettings, keys, prefix=f"members.{number}."))
            each[-1]._check_frozen_encoder()
        return each

    def effective(self) -> dict[str, Any]:
        members = [own.model_dump() for own in self.members]
        named = [own | {"encoder.name": own["encoder"].pop("name", None)} for own in members]
        return super().effective() | {"members": named}


def _may_have_negatives(head: HeadSettings) -> bool:
    """Return whether negative sampling may apply. A user's head of any kind may use it."""
    kind = KINDS[head.kind]
    is_users = bool(head.module) or not kind.__module__.startswith("dissensus.")
    return issubclass(kind, YesNo) or kind.tags_tokens or is_users


class ProbeSettings(BuiltInSettings):
    has_heads = True

    seed: int
    main: str
    head: HeadSettings
    encoders: list[str]
    max_length: int
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        [*earlier, stage], name = settings.plan(), settings.encoder.name
        if earlier or stage.aux:
            raise DissensusError(
                "model=probe trains one head and no encoder, so other heads could teach it "
                "nothing. Leave out aux and mode, or use model=multitask."
            )
        if settings.encoder.layers:
            raise DissensusError("model=probe reads a model's top layer. Leave out encoder.layers.")
        return super().of(
            settings,
            main=stage.main,
            head=settings.heads[stage.main],
            encoders=[name] if name else settings.probe.encoders or [],
            max_length=settings.encoder.max_length,
        )

    @classmethod
    def needs_default_encoder(cls, settings: Settings) -> bool:
        return settings.probe.encoders is None

    def plan(self) -> list[Stage]:
        return [Stage(main=self.main, aux={})]

    def effective(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "stages": [stage.model_dump() for stage in self.plan()],
            "probe.encoders": self.encoders,
            "encoder.max_length": self.max_length,
            "trainer.precision": self.trainer.precision,
        }


class WordScorerSettings(BuiltInSettings):
    encoder: EncoderSettings
    scorer: ScorerSettings
    trainer: TrainerSettings

    def effective(self) -> dict[str, Any]:
        return {
            "encoder.name": self.encoder.name,
            "encoder.layers": self.encoder.layers,
            "scorer": self.scorer.model_dump(),
            "trainer.precision": self.trainer.precision,
        }


class ConstituentsSettings(WordScorerSettings):
    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        if settings.scorer.pi is not None and settings.scorer.aggregation is None:
            raise DissensusError(
                "scorer.pi has another scale in each aggregation. "
                "Add scorer.aggregation=sum|mean|median|minimum."
            )
        return super().of(settings)


class GMinimumSettings(WordScorerSettings):
    def effective(self) -> dict[str, Any]:
        """Leave out the keys for selecting and aggregating words, which G-Minimum ignores."""
        return {**super().effective(), "scorer": self.scorer.model_dump(include={"psi", "pi"})}


class LoraSettings(BuiltInSettings):
    seed: int
    base: str | None
    llm: LlmSettings
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings, **derived: Any) -> Self:
        trainer = settings.trainer
        if not trainer.has_one_device:
            raise DissensusError("model=llm trains on one device. Leave out trainer.devices.")
        if settings.encoder.layers:
            raise DissensusError("model=llm answers with its top layer. Use encoder.layers=null.")
        llm = settings.llm.model_copy(update={"epochs": trainer.max_epochs or settings.llm.epochs})
        return super().of(settings, base=settings.encoder.name, llm=llm)

    def effective(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "encoder.name": self.base,
            "llm": self.llm.model_dump(),
            "trainer": self.trainer.model_dump(exclude=COSMETIC | {"max_epochs", "devices"}),
        }

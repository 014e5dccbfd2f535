"""Each model's own settings: all that it sees, and so all that names its runs."""

from typing import Any, ClassVar, Self

from dissensus.config.schema import (
    EncoderSettings,
    HeadSettings,
    LlmSettings,
    ScorerSettings,
    Settings,
    Stage,
    TrainerSettings,
    TrainingSettings,
)
from dissensus.config.section import Section
from dissensus.config.validation import validated
from dissensus.errors import DissensusError
from dissensus.tasks.labels.yes_no import YesNo
from dissensus.tasks.registry import KINDS

# Arguments of Lightning's Trainer that say where and how loudly it works, but not what it learns.
COSMETIC = {
    *("accelerator", "strategy", "num_nodes", "enable_progress_bar", "log_every_n_steps"),
    *("logger", "enable_model_summary", "enable_checkpointing", "use_distributed_sampler"),
    *("reload_dataloaders_every_n_epochs", "num_sanity_val_steps", "check_val_every_n_epoch"),
    *("profiler", "detect_anomaly", "pass_tokens"),
}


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
        """Whether the recipe's encoder stands in where `encoder.name` is not given."""
        return True

    def effective(self) -> dict[str, Any]:
        """What decides the result, and nothing else."""
        options = self.model_dump(mode="json")
        seed = {"seed": options.pop("seed")} if "seed" in options else {}
        return {**seed, "options": options} if options else seed

    def plan(self) -> list[Stage]:
        """The heads to train, for a model that has heads."""
        return []


class NeuralSettings(ModelSettings):
    has_heads = True

    seed: int
    stages: list[Stage]
    heads: dict[str, HeadSettings]  # those of the stages
    weighting: str
    encoder: EncoderSettings
    training: TrainingSettings
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        stages = settings.plan()
        heads = {name: settings.heads[name] for stage in stages for name in stage.weights}
        sections = {name: getattr(settings, name) for name in ("encoder", "training", "trainer")}
        weighting = settings.weighting if any(stage.aux for stage in stages) else "fixed"
        return cls(seed=settings.seed, stages=stages, heads=heads, weighting=weighting, **sections)

    def plan(self) -> list[Stage]:
        return self.stages

    def effective(self) -> dict[str, Any]:
        encoder = self.encoder.model_dump(exclude={"name", "defaults", "default_layers"})
        del encoder["frozen_layers" if self.encoder.frozen_layers is None else "frozen_share"]
        if self.encoder.frozen_layers:
            del encoder["train_embeddings"]
        training = self.training.model_dump()
        kinds = sorted({head.kind for head in self.heads.values()})
        training["class_weights"] = {kind: kind in self.training.class_weights for kind in kinds}
        if not self.training.patience:
            del training["patience"]
        if self.training.token_share == 1:
            del training["token_share"]
        if self.trainer.max_epochs:
            del training["epochs"], training["min_steps"]
        if not any(_may_have_negatives(self.heads[stage.main]) for stage in self.stages):
            del training["negatives"]
        if not (training.get("negatives") and self.training.hard_negatives):
            del training["hard_negatives"]
        devices = self.trainer.devices  # how many changes the steps, but not which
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


def _may_have_negatives(head: HeadSettings) -> bool:
    """A user's own head may, whatever its kind."""
    kind = KINDS[head.kind]
    is_users = bool(head.module) or not kind.__module__.startswith("dissensus.")
    return issubclass(kind, YesNo) or kind.tags_tokens or is_users


class ProbeSettings(ModelSettings):
    has_heads = True

    seed: int
    main: str
    head: HeadSettings
    encoders: list[str]
    max_length: int
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        [*earlier, stage], name = settings.plan(), settings.encoder.name
        if earlier or stage.aux:
            raise DissensusError(
                "model=probe trains one head and no encoder, so other heads could teach it "
                "nothing. Leave out aux and mode, or use model=multitask."
            )
        if settings.encoder.layers:
            raise DissensusError("model=probe reads a model's top layer. Leave out encoder.layers.")
        return cls(
            seed=settings.seed,
            main=stage.main,
            head=settings.heads[stage.main],
            encoders=[name] if name else settings.probe.encoders or [],
            max_length=settings.encoder.max_length,
            trainer=settings.trainer,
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


class WordScorerSettings(ModelSettings):
    encoder: str | None
    layers: int | None
    scorer: ScorerSettings
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            encoder=settings.encoder.name,
            layers=settings.encoder.layers,
            scorer=settings.scorer,
            trainer=settings.trainer,
        )

    def effective(self) -> dict[str, Any]:
        return {
            "encoder.name": self.encoder,
            "encoder.layers": self.layers,
            "scorer": self.scorer.model_dump(),
            "trainer.precision": self.trainer.precision,
        }


class ConstituentsSettings(WordScorerSettings):
    @classmethod
    def of(cls, settings: Settings) -> Self:
        if settings.scorer.pi is not None and settings.scorer.aggregation is None:
            raise DissensusError(
                "scorer.pi has another scale in each aggregation. "
                "Add scorer.aggregation=sum|mean|median|minimum."
            )
        return super().of(settings)


class GMinimumSettings(WordScorerSettings):
    def effective(self) -> dict[str, Any]:
        """It has its own selection of words, and its own aggregation."""
        return {**super().effective(), "scorer": self.scorer.model_dump(include={"psi", "pi"})}


class LoraSettings(ModelSettings):
    seed: int
    base: str | None
    llm: LlmSettings
    trainer: TrainerSettings

    @classmethod
    def of(cls, settings: Settings) -> Self:
        trainer = settings.trainer
        heeded = COSMETIC | {
            "max_epochs",
            "precision",
            *(["devices"] if trainer.has_one_device else []),
        }
        for key in trainer.model_dump(exclude=heeded, exclude_defaults=True):
            raise DissensusError(
                f"model=llm has its own training loop, on one device. Leave out trainer.{key}."
            )
        if settings.encoder.layers:
            raise DissensusError("model=llm answers with its top layer. Use encoder.layers=null.")
        return cls(
            seed=settings.seed,
            base=settings.encoder.name,
            llm=settings.llm.model_copy(
                update={"epochs": trainer.max_epochs or settings.llm.epochs}
            ),
            trainer=trainer,
        )

    def effective(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "encoder.name": self.base,
            "llm": self.llm.model_dump(),
            "trainer.precision": self.trainer.precision,
        }

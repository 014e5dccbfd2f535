"""Refusing settings that cannot work, before any data is read."""

import math
from collections.abc import Collection
from operator import attrgetter

from dissensus.errors import DissensusError, unknown
from dissensus.models import MODELS
from dissensus.config.schema import AGGREGATIONS, METRICS, VOTE_KINDS, Settings

KINDS = (*METRICS, *VOTE_KINDS)
VOTE_TASKS = ("disagreement", "pcl_disagreement", "hard_label", "soft_label")

CHOICES = {
    "mode": ("joint", "sequential"),
    "encoder.pooling": ("mean", "first"),
    "scorer.words": ("all", "pos"),
    "scorer.aggregation": AGGREGATIONS,
}
RANGES = {
    "aux_weight": (0, math.inf),
    "seed": (0, 2**32 - 1),
    "folds": (0, 100),
    "encoder.frozen_layers": (0, math.inf),
    "encoder.frozen_share": (0, 1),
    "encoder.max_length": (4, math.inf),
    "encoder.dropout": (0, 0.9),
    "encoder.attention_dropout": (0, 0.9),
    "encoder.head_dropout": (0, 0.9),
    "training.epochs": (1, math.inf),
    "training.batch_size": (1, math.inf),
    "training.batch_tokens": (1, math.inf),
    "training.negatives": (1, math.inf),
    "training.encoder_lr": (0, 1),
    "training.head_lr": (0, 1),
    "training.beta2": (0, 0.99999),
    "training.weight_decay": (0, 1),
    "training.clip": (0, math.inf),
    "training.warmup": (0, 1),
    "training.final_lr_share": (0, 1),
    "scorer.psi": (0.01, 1),
    "scorer.pi": (-1e6, 1e6),
    "llm.epochs": (1, math.inf),
    "llm.lr": (0, 1),
    "llm.rank": (1, 1024),
    "llm.batch_tokens": (1, math.inf),
    "llm.max_length": (1, math.inf),
}


def check(settings: Settings) -> None:
    for key, valid in CHOICES.items():
        _check_choice(key, attrgetter(key)(settings), valid)
    for key, (low, high) in RANGES.items():
        _check_range(key, attrgetter(key)(settings), low, high)
    for kind in settings.training.class_weights:
        _check_choice("kind of head in training.class_weights", kind, KINDS)
    if settings.folds == 1:
        raise DissensusError("folds must be 0, for the corpus's own split, or at least 2.")
    scorer = settings.scorer
    if settings.model == "constituents" and scorer.pi is not None and scorer.aggregation is None:
        raise DissensusError(
            "scorer.pi has another scale in each aggregation. "
            f"Add scorer.aggregation={'|'.join(AGGREGATIONS)}."
        )
    _check_heads(settings)
    _check_task(settings)
    _check_trainer(settings)


def _check_choice(what: str, value: str | None, valid: Collection[str]) -> None:
    if value is not None and value not in valid:
        raise unknown(what, value, valid)


def _check_range(key: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"{low} or more" if high == math.inf else f"between {low} and {high}"
        raise DissensusError(f"{key} must be {allowed}, not {value}.")


def _check_heads(settings: Settings) -> None:
    defined = [name for name, head in settings.heads.items() if head.column]
    for name, head in settings.heads.items():
        if not head.column:
            raise DissensusError(
                f"{unknown('head', name, defined)} A new head needs heads.{name}.column."
            )
        _check_choice("kind of head", head.kind, KINDS)
        _check_choice(f"{head.kind} metric", head.metric, METRICS.get(head.kind, ()))
        _check_range(f"heads.{name}.weight", head.weight, 0, math.inf)
    _check_choice("task", settings.task, defined)
    staged = [name for stage in settings.stages for name in (stage.task, *stage.aux)]
    for used in (*settings.aux, *staged, settings.learn_from):
        if used is not None and used not in defined:
            raise DissensusError(
                f"{unknown('head', used, defined)} "
                f"To make a head of a column, add heads.{used}.column={used}."
            )


def _check_task(settings: Settings) -> None:
    task, kind = settings.task, settings.heads[settings.task].kind
    if kind in VOTE_KINDS:
        raise DissensusError(
            f"The {task} head answers other tasks. Use task=disagreement learn_from={task}."
        )
    if kind not in MODELS[settings.model].kinds:
        fitting = [name for name, entry in MODELS.items() if kind in entry.kinds]
        raise DissensusError(
            f"model={settings.model} cannot answer task={task}, which is of kind {kind}. "
            f"Use model={' or model='.join(fitting)}."
        )
    if "stages" not in MODELS[settings.model].reads:
        return
    if settings.mode == "sequential" and not settings.stages:
        raise DissensusError("mode=sequential needs at least one entry in stages.")
    main = settings.plan()[-1].main
    answers = {"pcl_subtask2": ["pcl_subtask1"], "hard_label": ["soft_label"]}.get(main, [])
    if settings.heads[main].kind in VOTE_KINDS:
        answers = list(VOTE_TASKS)
    if settings.model == "blend" and not (task in VOTE_TASKS and answers == list(VOTE_TASKS)):
        raise DissensusError(
            f"model=blend answers {', '.join(VOTE_TASKS)}, with mode=joint and "
            "learn_from=votes or annotators. For anything else, use model=multitask."
        )
    if task != main and task not in answers:
        cause = "mode=sequential ends with" if settings.mode == "sequential" else "learn_from is"
        fix = "mode=joint" if settings.mode == "sequential" else "learn_from=null"
        raise DissensusError(f"{cause} {main}, which cannot answer task={task}. Use {fix}.")


def _check_trainer(settings: Settings) -> None:
    trainer = settings.trainer
    for key in ("max_epochs", "accumulate_grad_batches"):
        count = trainer.get(key)
        if count is not None and not (isinstance(count, int) and count >= 1):
            raise DissensusError(f"trainer.{key} must be a whole number from 1, not {count}.")
    _check_choice(
        "trainer.accelerator", trainer["accelerator"], ("auto", "cpu", "gpu", "cuda", "mps")
    )
    if str(trainer["precision"]) not in ("auto", "32", "32-true", "bf16", "bf16-mixed", "16-mixed"):
        raise DissensusError(
            f"trainer.precision={trainer['precision']} is not supported. "
            "Use auto, 32, bf16-mixed or, on a GPU, 16-mixed."
        )
    strategy = str(trainer["strategy"])
    if (strategy != "auto" and not strategy.startswith("ddp")) or trainer.get("num_nodes", 1) != 1:
        raise DissensusError(
            "A run uses one machine, with trainer.strategy=auto or trainer.strategy=ddp. "
            "To use many machines, sweep with -m hydra/launcher=submitit_slurm."
        )

"""Training a run's stages in order. Each starts from the best encoder of the one before."""

from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping

from dissensus import progress
from dissensus.encoder.devices import Hardware
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.estimators.base import Job
from dissensus.estimators.settings import NeuralSettings
from dissensus.training.callbacks import SELECTION_SCORE
from dissensus.training.datamodule import MultitaskDataModule
from dissensus.training.estimator import Multitask, head_summaries
from dissensus.training.gradients import GradientMonitor
from dissensus.training.module import MultitaskModule
from dissensus.training.network import SharedEncoder
from dissensus.training.trainer import fit


def train_stages(job: Job) -> Multitask:
    settings: NeuralSettings = job.settings
    hardware = Hardware.of(settings.trainer)
    carried: dict[str, SharedEncoder] = {}
    earlier_heads: dict[str, dict[str, Any]] = {}
    best_epochs = []
    for number in range(len(settings.stages)):
        data = MultitaskDataModule.from_job(job, number)
        module = (job.module or MultitaskModule).from_datamodule(data, **carried)
        if not carried:
            _describe_encoder(module.network.encoder, data, hardware)
        _describe_heads(data)
        keep_best = settings.training.keep_best or bool(settings.training.patience)
        best = fit(module, data, job, number, _callbacks(settings), keep_best, data.max_epochs)
        best_epochs.append(best)
        module.to(hardware.device).eval().zero_grad()
        carried = {"encoder": module.network.encoder}
        if number + 1 < len(settings.stages):
            earlier_heads |= head_summaries(module.network, data, module.mean_loss).entries
    model = Multitask.calibrated(module.network, data, module.mean_loss)
    model.fit_heads |= {name: s for name, s in earlier_heads.items() if name not in model.fit_heads}
    model.fit_details["best_epochs"] = best_epochs
    return model


def _callbacks(settings: NeuralSettings) -> list[Callback]:
    callbacks: list[Callback] = [GradientMonitor()]
    if patience := settings.training.patience:
        callbacks.append(EarlyStopping(SELECTION_SCORE, patience=patience, mode="max"))
    return callbacks


def _describe_encoder(
    encoder: SharedEncoder, data: MultitaskDataModule, hardware: Hardware
) -> None:
    settings, options = data.settings.encoder, encoder.frozen_options
    int8 = " in int8" if options and options.uses_int8(encoder.config, hardware) else ""
    if isinstance(encoder, ProjectedEncoder):
        layers = ", ".join(map(str, encoder.mix_layers))
        form = f"frozen{int8}, with a projection of width {encoder.width} on layers {layers}"
    else:
        form = f"{encoder.frozen_layers or 0} of {encoder.depth} layers frozen{int8}"
        form += f", with LoRA of rank {settings.lora_rank}" if settings.lora_rank else ""
    progress.say(
        f"{settings.name} on {hardware}: {form}; "
        f"{data.truncated:,} training texts cut to {data.max_length} tokens"
    )
    if settings.int8 and not int8:
        progress.say("Not using int8, which needs a CPU and cached frozen layers.")


def _describe_heads(data: MultitaskDataModule) -> None:
    """Print each head's form and view."""
    stages = data.settings.stages
    progress.say(f"Stage {data.stage_number + 1}:" if len(stages) > 1 else "Heads:")
    for name in data.stage.weights:
        head = data.settings.heads[name]
        form = f"{head.module or head.kind} head"
        if head.tied_to:
            form = f"thresholds on the score of {head.tied_to}"
        weight = f" (λ {data.stage.aux[name]:g})" if name in data.stage.aux else ""
        gates = ", and supervises the gates on the paragraph view" if head.gate_weight else ""
        progress.say(f"  {name}{weight}: {form}, on the {head.view} view{gates}")

"""AdamW's parameter groups, the learning-rate schedule, and gradient checkpointing."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from dissensus.config.schema import TrainingSettings
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.training.network import SharedEncoder

Result = TypeVar("Result")


def trainable_parameters(module: nn.Module) -> list[nn.Parameter]:
    return [weights for weights in module.parameters() if weights.requires_grad]


def parameter_groups(
    parameters: list[nn.Parameter], encoder: SharedEncoder, settings: TrainingSettings
) -> list[dict[str, Any]]:
    """Group the parameters by learning rate. Biases and norms get no weight decay."""
    is_fine_tuned = isinstance(encoder, FineTunedEncoder)
    shared = encoder.pretrained.model.base_model if is_fine_tuned else encoder
    rates = dict.fromkeys(shared.parameters(), settings.encoder_lr)
    if isinstance(encoder, FineTunedEncoder):
        # Layer-wise decay: the top layer has the full rate, and the embeddings have the lowest.
        for distance, layer in enumerate(reversed(encoder.lower_modules(encoder.depth))):
            rate = settings.encoder_lr * settings.layer_decay**distance
            rates |= dict.fromkeys(layer.parameters(), rate)
    groups = defaultdict(list)
    for weights in parameters:
        decay = settings.weight_decay if weights.dim() > 1 else 0.0
        groups[rates.get(weights, settings.head_lr), decay].append(weights)
    return [
        {"params": weights, "lr": rate, "weight_decay": decay}
        for (rate, decay), weights in groups.items()
    ]


def linear_warmup_decay(step: int, steps: int, warmup: float, final: float) -> float:
    """Return the share of the peak learning rate, which rises to 1 and then falls to `final`."""
    peak = max(round(steps * warmup), 1)
    height = (step + 1) / peak if step < peak else max(steps - step, 0) / max(steps - peak, 1)
    return final + (1 - final) * height


def clip_gradients(trainer: Any, optimizer: Any, limit: float) -> None:
    """Clip as Lightning does. Its own version refuses a fused optimiser under mixed precision."""
    scaler = getattr(trainer.precision_plugin, "scaler", None)
    by_value = trainer.gradient_clip_algorithm == "value"
    if scaler and getattr(optimizer, "_step_supports_amp_scaling", False):
        scaler.unscale_(optimizer)
    if limit:
        clip = nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_
        clip([weights for group in optimizer.param_groups for weights in group["params"]], limit)


def with_gradient_checkpointing(forward: Callable[..., Result], *inputs: Any) -> Result:
    """Call `forward` again in the backward pass, so that its activations need not be kept."""
    seed = int(torch.randint(2**62, ()))  # torch does not restore the dropout masks of MPS

    def run() -> Result:
        torch.manual_seed(seed)
        return forward(*inputs)

    return checkpoint(run, use_reentrant=False, preserve_rng_state=False)

"""Gradient monitoring: each head's gradient norm, and its cosine with the main head's gradient."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor, nn

from dissensus.training.optimisation import trainable_parameters

SAMPLES = 16  # of a stage's steps; a run's advice on λ needs ten


class GradientMonitor(Callback):
    """On a few steps, logs each head's gradient at the top layer that all heads share.

    That costs a backward pass through one layer for each head, and does not change the step.
    """

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self.steps = {steps * number // SAMPLES - 1 for number in range(1, SAMPLES + 1)}

    def on_before_backward(self, trainer: Trainer, module: Any, loss: Tensor) -> None:
        if trainer.global_step not in self.steps or module.step_losses is None:
            return
        self.steps.remove(trainer.global_step)  # with accumulation, only its first batch counts
        if parameters := trainable_parameters(module.network.encoder.trainable_layers[-1]):
            scaler = getattr(trainer.precision_plugin, "scaler", None)
            total, losses = module.step_losses
            figures = measure(total, losses, parameters, scaler.get_scale() if scaler else 1)
            for logger in trainer.loggers if figures else ():
                logger.log_metrics(figures | {"epoch": trainer.current_epoch}, trainer.global_step)


def measure(
    total: Tensor, losses: Mapping[str, Tensor], parameters: Sequence[nn.Parameter], scale: float
) -> dict[str, float]:
    """Return the figures by their names in history.csv. The main head's loss comes first.

    `total` is the weighted sum, and `scale` is float16's loss scale. Nothing is measured in a
    frozen epoch, or once a gradient overflows.
    """
    figures, main = {}, None
    for name, loss in losses.items():
        if not loss.requires_grad:  # its view has no text in this step
            continue
        [weight] = torch.autograd.grad(total, loss, retain_graph=True, materialize_grads=True)
        parts = torch.autograd.grad(
            loss, parameters, scale * weight, retain_graph=True, materialize_grads=True
        )
        gradient = torch.cat([part.flatten() for part in parts]) / scale
        if not gradient.isfinite().all() or (main is None and not gradient.any()):
            break
        main, norm = gradient if main is None else main, gradient.norm()
        figures[f"weight/{name}"], figures[f"gradient/{name}/norm"] = float(weight), float(norm)
        if (both := norm * main.norm()) > 0:
            cosine = (gradient * main).sum() / both
            figures[f"gradient/{name}/cosine"] = float(cosine.clamp(-1, 1))
    return figures

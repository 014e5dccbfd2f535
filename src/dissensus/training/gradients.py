"""How hard each head pulls at the encoder, and whether it pulls with the main head."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from dissensus.encoder.model import Encoder

BUDGET = 0.02  # of the training steps' time
BACKWARD = 2 / 3  # of a layer's arithmetic in a step


class GradientMonitor:
    """Takes each head's gradient apart on a few steps, in the top layer, which all heads share.

    That costs a backward pass through one layer for each head, and leaves the step as it was.
    """

    def __init__(self, encoder: Encoder, heads: int, steps: int) -> None:
        learning = [layer for layer in encoder.layers if _learning(layer)] or [encoder]
        self.parameters = _learning(learning[-1])
        samples = max(int(steps * BUDGET * len(learning) / (heads * BACKWARD)), 1)
        self.steps = {steps * number // samples for number in range(1, samples + 1)}  # from 1

    def measure(
        self, total: Tensor, losses: Mapping[str, Tensor], scale: float = 1.0
    ) -> dict[str, float]:
        """For history.csv. The main head comes first, and `total` is the weighted sum.

        `scale` is the step's own, in float16. A gradient that overflows at it is left out.
        """
        figures, main = {}, None
        for name, loss in losses.items():
            if not loss.requires_grad:  # its view has no text in this step
                continue
            [weight] = torch.autograd.grad(total, loss, retain_graph=True, materialize_grads=True)
            parts = torch.autograd.grad(
                loss, self.parameters, scale * weight, retain_graph=True, materialize_grads=True
            )
            gradient = torch.cat([part.flatten() for part in parts]) / scale
            if not gradient.isfinite().all():
                break
            main, norm = gradient if main is None else main, gradient.norm()
            figures[f"weight/{name}"], figures[f"gradient/{name}/norm"] = float(weight), float(norm)
            if (both := norm * main.norm()) > 0:
                figures[f"gradient/{name}/cosine"] = float(
                    ((gradient * main).sum() / both).clamp(-1, 1)
                )
        return figures


def _learning(part: nn.Module) -> list[nn.Parameter]:
    return [weights for weights in part.parameters() if weights.requires_grad]

"""`encoder.int8`: the matrix products of frozen layers, in 8-bit integers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.layers import stacked
from dissensus.encoder.packed.packing import pack

# Any prose shows which features run large. It is fixed, so no cached state depends on a corpus.
PROBE = (
    'Most people, asked on 3 May about the new rules, said: "We don\'t know." '
    "It was the first of many such answers in London."
)
LEAST_RANGE = 0.1  # of a feature that the probe happens to leave near zero
TINY = 1e-12


def is_quicker(hardware: Hardware) -> bool:
    """Without these instructions, torch multiplies integers far more slowly than floats."""
    return hardware.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


class Quantised(NamedTuple):
    smoothing: Tensor  # (inputs,) multiplies the states, and has divided the weights
    integers: Tensor  # (outputs, inputs)
    scales: Tensor  # (outputs, 1)
    bias: Tensor


class Int8Projection:
    """Stands in for `layers.project`, with a scale for each token and for each output.

    A few of RoBERTa's features are so large that they would round the rest away. So half of
    each feature's range, in logarithms, moves into the weights (SmoothQuant: Xiao et al., 2023).
    """

    @torch.no_grad()
    def __init__(self, encoder: Encoder, stop: int | None) -> None:
        self.quantised: dict[tuple[nn.Module, ...], Quantised] = {}
        probe, _ = encoder.tokenizer.cut([(PROBE,)], encoder.window)
        encoder(pack(probe), stop, project=self._calibrate)

    def __call__(self, states: Tensor, *linears: nn.Module) -> Tensor:
        weights = self.quantised[linears]
        integers, scales = _rounded(states * weights.smoothing)
        products = torch._int_mm(integers, weights.integers.T) * scales
        return torch.addcmul(weights.bias, products, weights.scales.T)

    def _calibrate(self, states: Tensor, *linears: nn.Module) -> Tensor:
        weight, bias = stacked(linears)
        ranges = states.abs().amax(dim=0).clamp(min=LEAST_RANGE)
        smoothing = (weight.abs().amax(dim=0).clamp(min=TINY) / ranges).sqrt()
        self.quantised[linears] = Quantised(smoothing, *_rounded(weight / smoothing), bias)
        return nn.functional.linear(states, weight, bias)


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Integers from −127 to 127, and the scale that restores each row."""
    scales = rows.abs().amax(dim=1, keepdim=True).clamp(min=TINY) / 127
    return (rows / scales).round_().to(torch.int8), scales

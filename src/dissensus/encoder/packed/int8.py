"""`encoder.int8`: the matrix products of frozen layers, in ONNX Runtime's 8-bit integers.

Each token and each output has its own scale, so a text's states do not depend on its batch.

A few features are so large that quantising them would erase the others. Half of each feature's
range, in logarithms, therefore moves into the weights (SmoothQuant: Xiao et al., 2023).
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.layers import project, stacked
from dissensus.encoder.runtime import LARGEST_WEIGHT, RUNTIME_OPERATORS, open_session, rounded

# Any prose shows which features run large. It is fixed, so no cached state depends on a corpus.
PROBE = (
    'Most people, asked on 3 May about the new rules, said: "We don\'t know." '
    "It was the first of many such answers in London."
)
LEAST_RANGE = 0.1  # of a feature that the probe happens to leave near zero
LEAST_WIDTH = 512  # a narrower encoder spends on rounding most of what it gains
TINY = 1e-12


def is_quicker(width: int, hardware: Hardware) -> bool:
    """Return whether int8 beats torch: for a wide encoder, on an x86 CPU that lacks AMX."""
    is_x86 = hardware.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    has_amx = hardware.is_half and torch.cpu.get_capabilities().get("amx_bf16")
    return is_x86 and not has_amx and width >= LEAST_WIDTH


class Quantised(NamedTuple):
    smoothing: Tensor  # (inputs,) multiplies the states, and has divided the weights
    session: Any  # multiplies values between −1 and 1 by those weights
    bias: Tensor


class Int8Projection:
    """A replacement for `project` that uses one thread. Many threads may share it."""

    def __init__(self) -> None:
        self.quantised: dict[tuple[nn.Module, ...], Quantised] = {}

    def __call__(self, states: Tensor, *linears: nn.Module) -> Tensor:
        """torch does the scaling, which in the graph would take as long as the products."""
        smoothing, session, bias = self.quantised[linears]
        smooth = states * smoothing
        scales = torch.maximum(smooth.amax(1, True), -smooth.amin(1, True)).clamp(min=TINY)
        [products] = map(torch.from_numpy, session.run(None, {"in": smooth.div_(scales).numpy()}))
        return torch.addcmul(bias, products, scales, out=products)

    def calibrate(self, states: Tensor, *linears: nn.Module) -> Tensor:
        """Quantise these layers for inputs like `states`, and return their exact output."""
        weight, bias = stacked(linears)
        ranges = states.abs().amax(dim=0).clamp(min=LEAST_RANGE)
        smoothing = (weight.abs().amax(dim=0).clamp(min=TINY) / ranges).sqrt()
        session = open_session(_product((weight / smoothing).T.numpy()))
        bias = torch.zeros(len(weight)) if bias is None else bias.detach()
        self.quantised[linears] = Quantised(smoothing, session, bias)
        return project(states, *linears)


def _product(weights: np.ndarray) -> bytes:
    """Build an ONNX graph that quantises its input, and multiplies it by quantised weights."""
    from onnx import TensorProto, helper, numpy_helper

    whole, steps = rounded(weights, axis=0, largest=LARGEST_WEIGHT)
    constants = {"whole": whole, "step": np.float32(1 / 127), "steps": steps[0], "0": np.uint8(128)}
    nodes = [
        helper.make_node("QuantizeLinear", ["in", "step", "0"], ["rounded"]),
        helper.make_node(
            "MatMulIntegerToFloat", ["rounded", *constants], ["out"], domain=RUNTIME_OPERATORS
        ),
    ]
    given, made = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["tokens", width])]
        for name, width in zip(("in", "out"), weights.shape, strict=True)
    )
    tensors = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "product", given, made, tensors)
    operators = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
    return helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()

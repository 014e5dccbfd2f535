"""Tracing a trained network into a float32 ONNX graph."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from dissensus.errors import DissensusError
from dissensus.serving.export.graph import GRAPH, INPUT, OUTPUT, TAGS, WEIGHTS, Graph
from dissensus.training.estimator import Multitask

OPSET = 20
PROBE = "Some words, of several kinds: 12 in all! "
TOLERANCE = 1e-3
LEAST_EXTERNAL = 1024  # bytes


class OneText(nn.Module):
    """The whole model for one text, through transformers' own forward pass."""

    def __init__(self, model: Multitask) -> None:
        super().__init__()
        self.network, self.joined = model.network, model.joined
        self.pretrained = model.network.encoder.pretrained  # so that its weights are parameters
        self.taggers = [model.span_tagger.name] if model.span_tagger else []

    def forward(self, tokens: Tensor) -> list[Tensor]:
        """Map (tokens, 4) to the heads' outputs, followed by any tagger's."""
        outputs = self.network.unpadded(tokens[None], self.network.heads)
        return [self.joined(outputs)[0], *(outputs[name][0] for name in self.taggers)]


def traced(model: Multitask, fields: int, folder: Path) -> Graph:
    """Trace the model on the longest possible text, and check the graph on shorter ones too.

    On a short text, the trace would leave out the mask of sliding-window attention.
    """
    network, tokenizer = OneText(model).cpu().eval(), model.network.encoder.tokenizer
    texts = [(text,) * fields for text in (PROBE * model.max_length, "a", PROBE)]
    probes, _ = tokenizer.cut(texts, model.max_length)
    slices = model.slices()
    try:
        with _plain_attention(network.pretrained.model):
            save_graph(_trace(network, probes[0]), folder)
        graph = Graph(model.task, folder, tokenizer, slices, model.max_length, model.span_tagger)
        for tokens in probes:
            pairs = zip(graph.run(tokens), network(torch.from_numpy(tokens).long()), strict=True)
            if not all(np.allclose(a, b.numpy(), TOLERANCE, TOLERANCE) for a, b in pairs):
                raise ValueError("the graph's outputs differ from the model's")
    except OSError:
        raise
    except Exception as error:  # a head can be anyone's code, and can fail in any way
        head, reason = model.head.task, str(error).strip().partition("\n")[0]
        raise DissensusError(
            f"The {model.network.encoder.config.model_type} encoder with the head "
            f'"{head.module or head.kind}" cannot be exported ({reason}). Serve the run itself.'
        ) from None
    finally:
        network.to(model.hardware.device)
    return graph


def save_graph(graph: onnx.ModelProto, folder: Path) -> None:
    """Save a graph with its weights in an external file, which has no size limit."""
    for tensor in graph.graph.initializer:  # `onnx.save` would look for it in the working folder
        if tensor.ByteSize() >= LEAST_EXTERNAL:
            set_external_data(tensor, WEIGHTS)
    onnx.save(graph, folder / GRAPH)


@contextmanager
def _plain_attention(model: Any) -> Iterator[None]:
    """Use eager attention, since fused grouped-query attention (Qwen3) cannot be traced."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(before)


def _trace(network: OneText, tokens: np.ndarray) -> onnx.ModelProto:
    outputs = [OUTPUT, TAGS][: 1 + len(network.taggers)]
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.from_numpy(tokens).long(),),
            str(Path(scratch) / GRAPH),
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes={name: {0: "length"} for name in (INPUT, *outputs[1:])},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter takes six times as long, and needs another package
        )
        return onnx.load(Path(scratch) / GRAPH)
